package workload;

import java.util.function.Supplier;

/** Classes, constants and arrays of every shape, with values that a test can know. */
final class Shapes {
    static final long BIG = 0x1122_3344_5566_7788L;
    static final double RATIO = 2.5;
    static final float SCALE = 1.5f;
    static final int MILLION = 1_000_000;

    static int answer = 42;
    static String latin = "caf\u00e9";
    static String wide = "\u65e5\u672c \ud83d\ude00";
    static Primitives primitives;
    static Wide wideObject;
    static Object[] arrays;
    static Supplier<String> lambda;

    private Shapes() {}

    static class Base {
        byte inheritedByte = -1;
        Object inheritedReference = "inherited";
    }

    static final class Primitives extends Base {
        boolean flag = true;
        char letter = 'Z';
        short small = -300;
        int medium = 123_456_789;
        long large = BIG;
        float single = SCALE;
        double twice = RATIO;
    }

    /** More than 64 slots, with references on both sides of the 64th. */
    static class WideBase {
        Object r0, r1, r2, r3, r4, r5, r6, r7, r8, r9, r10, r11,
                r12, r13, r14, r15, r16, r17, r18, r19, r20, r21, r22, r23,
                r24, r25, r26, r27, r28, r29, r30, r31, r32, r33, r34, r35;
        long n0, n1, n2, n3, n4, n5, n6, n7, n8, n9, n10, n11,
                n12, n13, n14, n15, n16, n17, n18, n19, n20, n21, n22, n23,
                n24, n25, n26, n27, n28, n29, n30, n31, n32, n33, n34, n35;
    }

    static final class Wide extends WideBase {
        Object last = new BeyondSlot64();
    }

    static final class BeyondSlot64 {}

    static final class Captured {}

    static final class InMediumArray {}

    static final class InLargeArray {}

    static void create() {
        primitives = new Primitives();
        wideObject = new Wide();
        wideObject.r0 = primitives;
        wideObject.n35 = BIG;
        // A hash moves into the header, which a decoder must see past.
        System.identityHashCode(wideObject);
        Captured captured = new Captured();
        lambda = () -> "captured " + captured + answer;

        Object[] medium = new Object[40_000];
        medium[medium.length - 1] = new InMediumArray();
        Object[] large = new Object[600_000];
        large[large.length - 1] = new InLargeArray();
        arrays = new Object[] {
            medium, large, new byte[300_001], new long[600_000], new int[3][2], new Object[0],
            new boolean[] {true}, new char[] {'a', 'b'}, new short[] {1, 2, 3},
            new float[] {SCALE}, new double[] {RATIO}, new int[] {MILLION},
        };
    }
}
