/* Signal handlers that never return, for LD_PRELOAD. */

#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

enum { ALTERNATE_STACK_BYTES = 1 << 16 };

struct start {
    void *(*run)(void *);
    void *argument;
};

static void wait_for_ever(int signal) {
    (void)signal;
    if (write(STDOUT_FILENO, "handling\n", 9) < 0) {
        abort();
    }
    for (;;) {
        pause();
    }
}

static void *start_with_alternate_stack(void *argument) {
    struct start *start = argument;
    stack_t stack = {.ss_sp = malloc(ALTERNATE_STACK_BYTES), .ss_size = ALTERNATE_STACK_BYTES};
    sigaltstack(&stack, NULL);
    return start->run(start->argument);
}

int pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*run)(void *),
                   void *argument) {
    __typeof__(pthread_create) *create = dlsym(RTLD_NEXT, "pthread_create");
    struct start *start = malloc(sizeof *start);
    *start = (struct start){run, argument};
    return create(thread, attributes, start_with_alternate_stack, start);
}

/* SIGUSR1 is handled on the alternate stack, and SIGPROF on the thread's own. */
__attribute__((constructor)) static void install(void) {
    struct sigaction action = {.sa_handler = wait_for_ever};
    sigaction(SIGPROF, &action, NULL);
    action.sa_flags = SA_ONSTACK;
    sigaction(SIGUSR1, &action, NULL);
}
