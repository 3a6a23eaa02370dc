package workload;

/** A list that can be checked: node i of n has id i, and its link has id (7919 i + 13) mod n. */
final class Node {
    static Node head;

    final int id;
    Node next;
    Node link;

    private Node(int id) {
        this.id = id;
    }

    /** Replaces the list and the shared objects. The program never walks it, as loads heal. */
    static void build(int length) {
        head = null;
        Ballast.drop();
        Node[] nodes = new Node[length];
        for (int i = 0; i < length; i++) {
            nodes[i] = new Node(i);
            Ballast.add();
        }
        for (int i = 0; i < length; i++) {
            nodes[i].next = i + 1 < length ? nodes[i + 1] : null;
            nodes[i].link = nodes[(int) ((7919L * i + 13) % length)];
        }
        head = nodes[0];
        Shared.build(length / 4);
    }
}
