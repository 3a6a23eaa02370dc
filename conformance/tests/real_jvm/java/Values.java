import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.locks.LockSupport;
import jdk.internal.value.ValueClass;
import jdk.internal.vm.annotation.LooselyConsistentValue;
import jdk.internal.vm.annotation.NullRestricted;

/** Value objects in each flat layout. Every class called In... is held by nothing else. */
public final class Values {
    static final int COUNT = 100;

    static final class InFlatField {}

    static final class InNestedField {}

    static final class InFlatArray {}

    static final class InBuffer {}

    static final class InArgument {}

    value record Small(short a, byte b) {}

    value record Empty() {}

    @LooselyConsistentValue
    value record Pair(int id, Object held) {}

    @LooselyConsistentValue
    value record Outer(long id, @NullRestricted Pair pair) {}

    /** A final field of a value class is flat even though it may be null. */
    value record Maybe(Pair some, Pair none) {}

    /** So many fields that a method which takes it must extend its frame to unpack them. */
    value record Wide(Object a, Object b, Object c, Object d, Object e, Object f, Object g, Object h) {}

    static final class Holder {
        Small small = new Small((short) 7, (byte) 8);
        Small absent;
        Integer boxed = 1234;
        @NullRestricted Pair pair;
        @NullRestricted Outer outer;
        @NullRestricted Empty empty;

        Holder(int id) {
            pair = new Pair(id, new InFlatField());
            outer = new Outer(id + 1000, new Pair(id + 2000, new InNestedField()));
            empty = new Empty();
            super();
        }
    }

    static Holder[] holders = new Holder[COUNT];
    static Object[] buffers = new Object[COUNT];
    static Object[] pairs = ValueClass.newNullRestrictedNonAtomicArray(Pair.class, COUNT, new Pair(0, null));
    static Object[] outers =
            ValueClass.newNullRestrictedNonAtomicArray(Outer.class, COUNT, new Outer(0, new Pair(0, null)));
    static Object[] empties = ValueClass.newNullRestrictedNonAtomicArray(Empty.class, 3, new Empty());
    static Small[] smalls = {new Small((short) 1, (byte) 2), null, new Small((short) 3, (byte) 4)};
    static Object[] smallReferences = ValueClass.newReferenceArray(Small.class, 3);
    static Integer[] numbers = {5, null, 6};
    static Object[] garbage;

    private Values() {}

    static int unpack(Wide wide, int depth, CountDownLatch parked) {
        if (depth > 0) {
            return unpack(wide, depth - 1, parked) + wide.h().hashCode();
        }
        if (parked != null) {
            parked.countDown();
            LockSupport.park();
        }
        return wide.a().hashCode();
    }

    /** The test keeps it from the second compiler, so it passes the value whole. */
    static int whole(CountDownLatch parked) {
        Object first = new InArgument();
        return unpack(new Wide(first, "b", "c", "d", "e", "f", "g", new InArgument()), 2, parked);
    }

    static void collect() {
        for (int round = 0; round < 2; round++) {
            System.gc();
        }
    }

    public static void main(String[] args) throws IOException, InterruptedException {
        garbage = new Object[COUNT];
        for (int id = 0; id < COUNT; id++) {
            holders[id] = new Holder(id);
            buffers[id] = new Maybe(new Pair(id, new InBuffer()), null);
            pairs[id] = new Pair(id, new InFlatArray());
            outers[id] = new Outer(id, new Pair(-id, new InFlatArray()));
            // It leaves the pages sparse, so that a collection moves the rest.
            garbage[id] = new byte[100_000];
        }
        garbage = null;
        for (int call = 0; call < 20_000; call++) {
            // Both ways are taken, or the compiled code would give up where the threads park.
            LockSupport.unpark(Thread.currentThread());
            whole(call % 2 == 0 ? null : new CountDownLatch(1));
        }
        CountDownLatch parked = new CountDownLatch(2);
        List<Thread> threads = new ArrayList<>();
        threads.add(Thread.ofPlatform().daemon().name("unpacking").start(() -> whole(parked)));
        threads.add(Thread.ofVirtual().name("frozen").start(() -> whole(parked)));
        parked.await();
        System.out.println("ready");
        BufferedReader commands = new BufferedReader(new InputStreamReader(System.in));
        while (commands.readLine() != null) {
            collect();
            System.out.println("done");
        }
        threads.forEach(LockSupport::unpark);
    }
}
