#!/usr/bin/env bash
# The server under pgbench: a process for each client, latches, timeouts and a parallel query.
# It listens on a private socket only.
set -eu
bin=(/usr/lib/postgresql/*/bin)
mkdir -m 700 sockets
export PATH=${bin[-1]}:$PATH PGHOST=$PWD/sockets PGPORT=5432 PGDATA=$PWD/data PGUSER=tests PGDATABASE=postgres
initdb --no-sync --auth trust --username tests >&2
postgres -k "$PGHOST" -c listen_addresses= -c fsync=off -c dynamic_shared_memory_type=mmap &
server=$!
trap 'kill -INT $server' ERR
until pg_isready -q; do kill -0 $server && sleep 0.1; done
pgbench -q -i
pgbench -c 4 -j 2 -t $((50 * SIZE)) | grep -E 'processed|failed'
psql -X -A -t <<'END'
set parallel_setup_cost = 0;
set parallel_tuple_cost = 0;
select count(*), sum(abalance) = (select sum(delta) from pgbench_history) from pgbench_accounts;
set statement_timeout = 200;
select pg_sleep(600);
\echo :SQLSTATE
END
kill -INT $server
wait $server
