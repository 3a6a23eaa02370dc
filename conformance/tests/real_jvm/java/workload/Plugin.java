package workload;

import java.util.concurrent.locks.LockSupport;

/** A class that several loaders define. */
public final class Plugin implements Runnable {
    public Plugin() {}

    @Override
    public void run() {
        while (true) {
            LockSupport.park();
        }
    }
}
