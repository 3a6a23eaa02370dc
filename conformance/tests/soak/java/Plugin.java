package soak;

import java.util.function.IntUnaryOperator;
import java.util.function.UnaryOperator;

/** Swaps its argument for the one before. Its lambda gives its loader a hidden class too. */
public final class Plugin implements UnaryOperator<Object> {
    private static volatile Object kept;
    private static int hash;

    public Plugin() {}

    @Override
    public Object apply(Object next) {
        IntUnaryOperator mix = value -> value * 31 + 7;
        for (int i = 0; i < 2000; i++) {
            hash = mix.applyAsInt(hash);
        }
        Object last = kept;
        kept = next;
        return last;
    }
}
