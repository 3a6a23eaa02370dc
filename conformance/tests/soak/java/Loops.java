package soak;

/** Runs loops that need every general register, so that the needles go to vector registers. */
final class Loops extends Activity {
    private static volatile long sink;

    Loops() {
        super(4);
    }

    @Override
    void step(int round) {
        sink = mix(round < 2000 ? 200 : 200_000);
    }

    private long mix(long turns) {
        Needle p = plant(0), q = plant(1), r = plant(2), s = plant(3);
        long a = 1, b = 2, c = 3, d = 4, e = 5, f = 6, g = 7, h = 8, j = 9, k = 10, l = 11;
        for (long i = 0; i < turns; i++) {
            a += b ^ i;
            b += c ^ a;
            c += d ^ b;
            d += e ^ c;
            e += f ^ d;
            f += g ^ e;
            g += h ^ f;
            h += j ^ g;
            j += k ^ h;
            k += l ^ j;
            l += a ^ k;
        }
        release(p);
        release(q);
        release(r);
        release(s);
        return a + b + c + d + e + f + g + h + j + k + l;
    }
}
