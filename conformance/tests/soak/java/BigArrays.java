package soak;

import java.util.Arrays;

/** Allocates and copies arrays of all sizes, over memory that has held numbers. */
final class BigArrays extends Activity {
    private static final long NO_POINTER = 0x1234_5678_1234_5677L;

    private static volatile Object sink;

    BigArrays() {
        super(1);
    }

    @Override
    void step(int round) {
        int length = round % 64 == 63 ? 300_000 : 1 + (round & 0xffff) * 37 % 5000;
        long[] numbers = new long[length];
        Arrays.fill(numbers, NO_POINTER);
        sink = numbers;

        Object[] holder = new Object[length];
        holder[length - 1] = plant(0);
        holder = holder.clone();
        holder = Arrays.copyOf(holder, length + 9);
        System.arraycopy(holder, 0, holder, 9, length);
        sink = new Object[3][length / 8];
        release((Needle) holder[length + 8]);
    }
}
