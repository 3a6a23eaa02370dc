package soak;

/** Unwinds frames, by exceptions that it throws and by those that the JVM raises from a signal. */
final class Exceptions extends Activity {
    private static volatile int[] absent;
    private static volatile int zero;

    Exceptions() {
        super(2);
    }

    private static final class Carrier extends RuntimeException {
        private static final long serialVersionUID = 1;

        final transient Needle needle;

        Carrier(Needle needle, boolean hasTrace) {
            super(null, null, false, hasTrace);
            this.needle = needle;
        }
    }

    @Override
    void step(int round) {
        Needle needle = plant(0);
        try {
            descend(round % 7, round);
        } catch (Carrier carrier) {
            release(carrier.needle);
        } catch (NullPointerException | ArithmeticException | StackOverflowError expected) {
            zero = 0;
        }
        release(needle);
    }

    private int descend(int depth, int round) {
        if (depth > 0) {
            synchronized (this) {
                return descend(depth - 1, round) + 1;
            }
        }
        switch (round % 5) {
            case 0:
                return absent.length;
            case 1:
                return round / zero;
            default:
                if (round % 2048 == 2) {
                    return overflow(this);
                }
                throw new Carrier(plant(1), round % 8 == 0);
        }
    }

    private static int overflow(Object held) {
        return overflow(held) + held.hashCode();
    }
}
