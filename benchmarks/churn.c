/* usage: churn JOBS
 * Does each job in a new thread of a new process, as a forking server does. */
#include <pthread.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static void *job(void *unused) {
    for (int i = 0; i < 2000000; i++) __asm__ volatile("");
    return unused;
}

int main(int count, char **arguments) {
    for (int left = count > 1 ? atoi(arguments[1]) : 0; left > 0; left--) {
        pthread_t thread;
        if (fork() == 0) _exit(pthread_create(&thread, NULL, job, NULL) || pthread_join(thread, NULL));
        wait(NULL);
    }
    return 0;
}
