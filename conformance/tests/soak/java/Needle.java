package soak;

/** A planted object. Its eye repeats its serial number, which shows that its pointer is followed. */
final class Needle {
    final int slot;
    final long serial;
    final long[] eye;
    volatile boolean isReleased;

    Needle(int slot, long serial) {
        this.slot = slot;
        this.serial = serial;
        this.eye = new long[] {serial};
    }
}
