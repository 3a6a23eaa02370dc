package reader;

import java.io.File;
import java.io.IOException;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Queue;
import java.util.TreeMap;
import org.graalvm.visualvm.lib.jfluid.heap.FieldValue;
import org.graalvm.visualvm.lib.jfluid.heap.GCRoot;
import org.graalvm.visualvm.lib.jfluid.heap.Heap;
import org.graalvm.visualvm.lib.jfluid.heap.HeapFactory;
import org.graalvm.visualvm.lib.jfluid.heap.Instance;
import org.graalvm.visualvm.lib.jfluid.heap.JavaClass;
import org.graalvm.visualvm.lib.jfluid.heap.JavaFrameGCRoot;
import org.graalvm.visualvm.lib.jfluid.heap.ObjectArrayInstance;
import org.graalvm.visualvm.lib.jfluid.heap.ObjectFieldValue;
import org.graalvm.visualvm.lib.jfluid.heap.PrimitiveArrayInstance;

/**
 * Prints what VisualVM's heap library finds in a dump of the workload. The arguments are the dump,
 * and then the topics. Only "retained" has ids, so two dumps of one heap read the same in the rest.
 */
public final class Reader {
    private final Heap heap;
    private final StringBuilder out = new StringBuilder();
    private final Map<Long, Integer> numbers = new HashMap<>();
    private final Queue<Instance> unread = new ArrayDeque<>();

    private Reader(Heap heap) {
        this.heap = heap;
    }

    public static void main(String[] args) throws IOException {
        Reader reader = new Reader(HeapFactory.createHeap(new File(args[0])));
        for (String topic : Arrays.copyOfRange(args, 1, args.length)) {
            switch (topic) {
                case "count" -> reader.counts();
                case "value" -> reader.values();
                case "local" -> reader.locals();
                case "list" -> reader.list();
                case "rooted" -> reader.rooted();
                case "retained" -> reader.retained();
                default -> throw new IllegalArgumentException(topic);
            }
        }
        System.out.print(reader.out);
    }

    private void line(String topic, Object text) {
        out.append(topic).append(' ').append(text).append('\n');
    }

    /** JDK 11 leaves out the address that ends a lambda's name. */
    private static String name(JavaClass type) {
        return type.getName().replaceAll("[+/]0x\\p{XDigit}+", "");
    }

    private void counts() {
        Map<String, Integer> counts = new TreeMap<>();
        for (JavaClass type : heap.getAllClasses()) {
            if (type.getInstancesCount() > 0) {
                counts.merge(name(type), type.getInstancesCount(), Integer::sum);
            }
        }
        counts.forEach((name, count) -> line("count", name + " " + count));
    }

    /** For each class called In..., how many instances have a chain of references from a root. */
    private void rooted() {
        for (JavaClass type : heap.getAllClasses()) {
            if (name(type).matches("(workload\\.)?(Loaders|Values)\\$In.*")) {
                long count = type.getInstances().stream()
                        .filter(object -> object.getNearestGCRootPointer() != null)
                        .count();
                line("rooted", name(type) + " " + count);
            }
        }
    }

    /** The id, the size and the retained size of each object. */
    private void retained() {
        for (JavaClass type : heap.getAllClasses()) {
            for (Instance it : type.getInstances()) {
                line("retained", it.getInstanceId() + " " + it.getSize() + " " + it.getRetainedSize());
            }
        }
    }

    /** Every field and element that some of the workload's statics lead to. */
    private void values() {
        line("value", new TreeMap<>(heap.getSystemProperties()).toString().replace('\n', ' '));
        for (String name : List.of("Shapes", "Node", "Shared")) {
            JavaClass type = heap.getJavaClassByName("workload." + name);
            line("value", name + fields(type.getStaticFieldValues()));
        }
        for (Instance object; (object = unread.poll()) != null; ) {
            line("value", name(object.getJavaClass()) + contents(object));
        }
    }

    private List<String> contents(Instance object) {
        if (object instanceof PrimitiveArrayInstance array) {
            return array.getValues();
        }
        if (object instanceof ObjectArrayInstance array) {
            return array.getValues().stream().map(this::number).toList();
        }
        return fields(object.getFieldValues());
    }

    /** By name, and without those in angle brackets, which are no fields in Java. */
    private List<String> fields(List<FieldValue> fields) {
        return fields.stream()
                .filter(field -> !field.getField().getName().startsWith("<"))
                .sorted(Comparator.comparing(field -> field.getField().getName()))
                .map(field -> field.getField().getName() + "=" + value(field))
                .toList();
    }

    private String value(FieldValue field) {
        return field instanceof ObjectFieldValue held ? number(held.getInstance()) : field.getValue();
    }

    private String number(Instance object) {
        if (object == null) {
            return "null";
        }
        if (numbers.putIfAbsent(object.getInstanceId(), numbers.size()) == null) {
            unread.add(object);
        }
        return "#" + numbers.get(object.getInstanceId());
    }

    /** The workload's objects that a frame holds, each with the stack from that frame down. */
    private void locals() {
        List<String> locals = new ArrayList<>();
        for (GCRoot root : heap.getGCRoots()) {
            if (root instanceof JavaFrameGCRoot local && local.getInstance() != null) {
                String type = name(local.getInstance().getJavaClass());
                if (type.startsWith("workload.") && type.contains("$In")) {
                    locals.add(type + " " + callers(local));
                }
            }
        }
        locals.stream().sorted().distinct().forEach(local -> line("local", local));
    }

    private static List<String> callers(JavaFrameGCRoot local) {
        return Arrays.stream(local.getThreadGCRoot().getStackTrace())
                .skip(Math.max(0, local.getFrameNumber()))
                .filter(frame -> frame.getClassName().startsWith("workload."))
                .filter(frame -> frame.getLineNumber() > 0)
                .map(frame -> "%s(%s:%d)"
                        .formatted(frame.getMethodName(), frame.getFileName(), frame.getLineNumber()))
                .toList();
    }

    /** The id of each node, and of its link. */
    private void list() {
        Object node = heap.getJavaClassByName("workload.Node").getValueOfStaticField("head");
        while (node instanceof Instance current) {
            Instance link = (Instance) current.getValueOfField("link");
            line("list", current.getValueOfField("id") + " " + link.getValueOfField("id"));
            node = current.getValueOfField("next");
        }
    }
}
