#include "measure/awaited.h"
#include "base/aside.h"
#include "image/modules.h"
#include <arpa/inet.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/un.h>

/* Past this many in a thread, waits for new ones are unnamed, so that they cannot crowd out call paths. */
enum { MAX_OBJECTS = 4096 };
enum { KEY_DESCRIPTOR = 200, KEY_LOCK };

enum { ADDRESS_BYTES = sizeof(struct sockaddr_un) + 16 };

/* One end of a socket, as `call` tells it: "" if it has no address. Returns its family. */
static int describe_end(long call, int fd, char text[ADDRESS_BYTES])
{
    union {
        struct sockaddr_storage any;
        struct sockaddr_in v4;
        struct sockaddr_in6 v6;
        struct sockaddr_un local;
    } end = {0};
    socklen_t size = sizeof end;
    char host[INET6_ADDRSTRLEN];
    text[0] = '\0';
    if ((call == SYS_getpeername ? SYS(getpeername, fd, &end, &size) : SYS(getsockname, fd, &end, &size)) < 0)
        return AF_UNSPEC;
    const char *path = end.local.sun_path;
    if (end.any.ss_family == AF_INET && inet_ntop(AF_INET, &end.v4.sin_addr, host, sizeof host))
        snprintf(text, ADDRESS_BYTES, "%s:%u", host, ntohs(end.v4.sin_port));
    else if (end.any.ss_family == AF_INET6 && inet_ntop(AF_INET6, &end.v6.sin6_addr, host, sizeof host))
        snprintf(text, ADDRESS_BYTES, "[%s]:%u", host, ntohs(end.v6.sin6_port));
    else if (end.any.ss_family == AF_UNIX && (path[0] || path[1]))
        snprintf(text, ADDRESS_BYTES, "%s%.*s", path[0] ? "" : "@", (int)sizeof end.local.sun_path - !path[0],
                 path + !path[0]);
    return end.any.ss_family;
}

/* Returns the length, or 0 for a socket with no address at either end. */
static long describe_socket(int fd, char name[MAX_TEXT_BYTES])
{
    char own[ADDRESS_BYTES], peer[ADDRESS_BYTES];
    int family = describe_end(SYS_getsockname, fd, own);
    describe_end(SYS_getpeername, fd, peer);
    if (!own[0] && !peer[0])
        return 0;
    return snprintf(name, MAX_TEXT_BYTES, "%s%s%s%s", family == AF_UNIX ? "unix:" : "", own,
                    own[0] && peer[0] ? " -> " : "", peer);
}

static long describe_file(int fd, char name[MAX_TEXT_BYTES])
{
    char link[48];
    snprintf(link, sizeof link, "/proc/thread-self/fd/%d", fd);
    return SYS(readlinkat, AT_FDCWD, link, name, MAX_TEXT_BYTES);
}

struct naming_request {
    uintptr_t which;
    bool is_socket;
    uint64_t key;
    uint32_t node;
};

static void name_descriptor(struct thread *thread, void *argument)
{
    struct naming_request *request = argument;
    char name[MAX_TEXT_BYTES];
    int fd = (int)request->which;
    long length = (request->is_socket ? describe_socket(fd, name) : 0) ?: describe_file(fd, name);
    if (length <= 0)
        return;
    uint32_t nodes = thread->tree.count;
    request->node = tree_child(thread, ROOT,
                               &(struct target){.kind = NODE_FILE,
                                                .text = name,
                                                .text_hash = hash_text(name, (size_t)length),
                                                .text_length = (size_t)length});
    /* A file can be renamed and its inode used again. Neither happens to a socket or a nameless pipe. */
    bool is_lasting = request->is_socket || !strncmp(name, "pipe:", strlen("pipe:"));
    if (is_lasting)
        map_put(thread, &thread->tree.index, request->key, request->node);
    thread->waiting.named_objects += is_lasting || thread->tree.count != nodes;
}

static void name_lock(struct thread *thread, void *argument)
{
    struct naming_request *request = argument;
    request->node = tree_child(
        thread, ROOT,
        &(struct target){.kind = NODE_LOCK, .module = module_at(request->which), .address = request->which});
    map_put(thread, &thread->tree.index, request->key, request->node);
    thread->waiting.named_objects++;
}

static uint32_t object_node(struct thread *thread, const struct awaited *awaited)
{
    struct naming_request request = {.which = awaited->which};
    struct stat status = {0};
    if (awaited->kind == AWAITS_LOCK) {
        request.key = hash_step(hash_step(KEY_LOCK, thread->module_generation), awaited->which);
    } else if (SYS(fstat, (int)awaited->which, &status) == 0) {
        request.key = hash_step(hash_step(KEY_DESCRIPTOR, status.st_dev), status.st_ino);
        request.is_socket = S_ISSOCK(status.st_mode);
    } else {
        return ROOT;
    }
    request.node = map_get(thread->tree.index, request.key);
    if (!request.node && thread->waiting.named_objects < MAX_OBJECTS)
        run_aside(thread, awaited->kind == AWAITS_LOCK ? name_lock : name_descriptor, &request);
    return request.node;
}

uint8_t *put_awaited(uint8_t *out, struct thread *thread, uint32_t node)
{
    struct awaited awaited = thread->waiting.awaited;
    uint32_t object = awaited.kind && awaited.node == node ? object_node(thread, &awaited) : ROOT;
    if (object == ROOT)
        return out;
    out = put_varint(out, object);
    return awaited.holder.thread ? put_varint(put_varint(out, awaited.holder.thread), awaited.holder.node)
                                 : out;
}
