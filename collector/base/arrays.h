/* Walking arrays that grow by APPEND(), and so are NULL while they are empty. */
#ifndef PMCB_COLLECTOR_BASE_ARRAYS_H
#define PMCB_COLLECTOR_BASE_ARRAYS_H

/* C does not allow adding even 0 to NULL. */
#define END_OF(array, count) ((count) ? (array) + (count) : (array))

#endif
