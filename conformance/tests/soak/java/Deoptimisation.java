package soak;

import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.lang.invoke.MutableCallSite;

/** Invalidates compiled code while many frames of it are on the stack, over and over. */
final class Deoptimisation extends Activity {
    private static final int DEPTH = 40;
    private static final MutableCallSite SITE = new MutableCallSite(MethodType.methodType(int.class));
    private static final MethodHandle CONSTANT = SITE.dynamicInvoker();

    Deoptimisation() {
        super(DEPTH);
    }

    @Override
    void step(int round) {
        try {
            descend(0, round);
        } catch (Throwable e) {
            throw new IllegalStateException(e);
        }
    }

    private int descend(int depth, int round) throws Throwable {
        if (depth == DEPTH) {
            if (round % 512 == 0) {
                SITE.setTarget(MethodHandles.constant(int.class, round));
            }
            return 0;
        }
        // The compiler does without this array, so deoptimisation has to allocate it.
        Needle[] box = {plant(depth)};
        int sum = descend(depth + 1, round) + (int) CONSTANT.invokeExact();
        release(box[0]);
        return sum;
    }
}
