package workload;

import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.SplittableRandom;

/**
 * The heaps of the benchmarks. The arguments are a shape and a number of objects.
 *
 * <p>It prints "ready", and ends with its input.
 */
public final class Graph {
    private static Object root;

    private Graph() {}

    static final class Vertex {
        Vertex next;
        Vertex link;
        int[] data;
    }

    static final class Branch {
        Branch left;
        Branch right;
        Branch link;
        int[] data;
    }

    public static void main(String[] args) throws IOException, ReflectiveOperationException {
        int objects = Integer.parseInt(args[1]);
        switch (args[0]) {
            case "random":
                root = random(objects / 2, () -> {});
                break;
            case "stale":
                // Every page is relocated, and no pointer is loaded afterwards.
                root = random(objects / 2, Ballast::add);
                System.gc();
                Ballast.drop();
                System.gc();
                break;
            case "list":
                root = list(objects);
                break;
            case "array":
                root = array(objects);
                break;
            case "trees":
                root = trees(objects / 2);
                break;
            case "javac":
                root = SyntaxTrees.ofTheJdk(objects);
                break;
            case "crowd":
                root = Crowd.gather();
                break;
            default:
                throw new IllegalArgumentException(args[0]);
        }
        System.out.println("ready");
        new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8)).readLine();
    }

    /** A list of vertices, each with a small array and a link to any other. */
    private static Vertex random(int count, Runnable between) {
        Vertex[] vertices = new Vertex[count];
        for (int i = 0; i < count; i++) {
            vertices[i] = new Vertex();
            vertices[i].data = new int[] {i, i};
            between.run();
        }
        SplittableRandom random = new SplittableRandom(1);
        for (int i = 0; i < count; i++) {
            vertices[i].next = i + 1 < count ? vertices[i + 1] : null;
            vertices[i].link = vertices[random.nextInt(count)];
        }
        return vertices[0];
    }

    /** 64 binary trees. Each node has a small array, and a link to any node of any tree. */
    private static Branch[] trees(int count) {
        List<Branch> all = new ArrayList<>(count);
        Branch[] roots = new Branch[64];
        Arrays.setAll(roots, tree -> tree(count / roots.length, all));
        SplittableRandom random = new SplittableRandom(1);
        for (Branch branch : all) {
            branch.link = all.get(random.nextInt(all.size()));
        }
        return roots;
    }

    private static Branch tree(int count, List<Branch> all) {
        if (count == 0) {
            return null;
        }
        Branch branch = new Branch();
        all.add(branch);
        branch.data = new int[] {count, count};
        branch.left = tree(count / 2, all);
        branch.right = tree(count - 1 - count / 2, all);
        return branch;
    }

    private static Vertex list(int count) {
        Vertex head = null;
        for (int i = 0; i < count; i++) {
            Vertex vertex = new Vertex();
            vertex.next = head;
            head = vertex;
        }
        return head;
    }

    private static Vertex[] array(int count) {
        Vertex[] vertices = new Vertex[count];
        for (int i = 0; i < count; i++) {
            vertices[i] = new Vertex();
        }
        return vertices;
    }
}
