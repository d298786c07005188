#!/usr/bin/env bash
# Handlers that die out of blocking calls, forks, interpreter threads and XS modules that load late.
exec perl -w - <<'END'
use strict;
use threads;
use Digest::SHA 'sha1_hex';
use POSIX 'EINTR';
use Time::HiRes 'ualarm';
$| = 1;
pipe my $silent, my $unused or die;
for my $round (1 .. 5 * $ENV{SIZE}) {
    eval {
        local $SIG{ALRM} = sub { $SIG{ALRM} = 'IGNORE'; die "alarm\n" };
        ualarm 2000, 2000;
        1 while !defined sysread($silent, my $byte, 1) && $! == EINTR;
    } if $SIG{ALRM} = 'IGNORE';
    ualarm 0;
    print $@;
    my $child = open(my $from, '-|') // die;
    if (!$child) { print map "word$_\n", 1 .. 100 * $round; exit $round % 7 }
    my @words = <$from>;
    close $from;
    print sha1_hex(sort @words), ' ', $? >> 8, "\n";
}
my @threads = map threads->create(sub {
    my %count;
    $count{ $_ * 7919 % 1009 =~ s/(\d)(\d)/$2$1/r }++ for 1 .. 10_000 * $ENV{SIZE};
    return sha1_hex(map "$_=$count{$_}", sort keys %count);
}), 1 .. 2;
print $_->join, "\n" for @threads;
kill TERM => $$;
END
