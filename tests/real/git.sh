#!/usr/bin/env bash
# Commits, a clone through the pack protocol, threaded packing and searching, and a check of it all.
set -eu
export GIT_CONFIG_NOSYSTEM=1 GIT_{AUTHOR,COMMITTER}_{NAME=tests,EMAIL=tests@invalid,DATE='1700000000 +0000'}
git init -q -b main origin
for ((commit = 1; commit <= 2 * SIZE; commit++)); do
    for ((file = 0; file < 20; file++)); do
        printf "line %d of commit $commit\n" {1..100} "$file" >>"origin/file$file"
    done
    git -C origin add .
    git -C origin commit -q -m "Commit $commit"
done
git clone -q "file://$PWD/origin" copy
cd copy
git repack -q -a -d -f --threads=2
git fsck --strict
git grep --threads=2 -c 'line 7 '
git log --stat
git diff --quiet HEAD~1
