package workload;

/**
 * An object with two referrers, of which the program reads one.
 *
 * <p>After relocation the two hold different addresses, and the old copy usually keeps its bytes.
 * A decoder that ignores forwarding therefore counts the object twice.
 */
final class Shared {
    static Shared[] read;
    static Shared[] unread;
    static long checksum;

    final int id;

    private Shared(int id) {
        this.id = id;
    }

    static void build(int count) {
        read = new Shared[count];
        unread = new Shared[count];
        for (int i = 0; i < count; i++) {
            read[i] = unread[i] = new Shared(i);
            Ballast.add();
        }
    }

    static void readOneReferrer() {
        for (Shared shared : read) {
            checksum += shared.id;
        }
    }
}
