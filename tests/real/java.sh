#!/usr/bin/env bash
# The compiler and the JVM, which uses SIGSEGV for null pointers and stack overflows, and stops threads to collect.
set -eu
cat >Main.java <<'END'
import java.util.*;
import java.util.stream.*;

public class Main {
    static int descend() { return descend() + 1; }

    static long round(int number) {
        TreeMap<Integer, String> rows = new TreeMap<>();
        long sum = 0;
        for (int i = 0; i < 50000; i++) {
            rows.put((i * 7919 + number) % 10007, i % 9973 == 0 ? null : "row " + i);
            try { sum += rows.firstEntry().getValue().length(); } catch (NullPointerException e) { sum--; }
        }
        try { descend(); } catch (StackOverflowError e) { System.gc(); }
        return sum;
    }

    public static void main(String[] arguments) throws Exception {
        System.out.println(IntStream.range(0, Integer.parseInt(arguments[0])).parallel().mapToLong(Main::round).sum());
        System.exit(new ProcessBuilder("sh", "-c", "echo child; exit 4").inheritIO().start().waitFor());
    }
}
END
javac -J-XX:-UsePerfData Main.java
java -XX:-UsePerfData -Xmx128m Main $((4 * SIZE))
