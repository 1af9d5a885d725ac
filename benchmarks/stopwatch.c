/* usage: stopwatch FILE PROGRAM [ARGS]
 * Writes the program's CPU seconds to FILE. Started by a profiler, it sees the program alone. */
#include <stdio.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

static double seconds(struct timeval time) {
    return time.tv_sec + time.tv_usec / 1e6;
}

int main(int count, char **arguments) {
    if (count < 3) return 2;
    if (fork() == 0) {
        execvp(arguments[2], arguments + 2);
        _exit(127);
    }
    int status;
    struct rusage usage;
    FILE *file = fopen(arguments[1], "w");
    if (!file || wait3(&status, 0, &usage) < 0 || status != 0) return 1;
    fprintf(file, "%f\n", seconds(usage.ru_utime) + seconds(usage.ru_stime));
    return fclose(file) != 0;
}
