/* Makes 100,000 system calls, each after about 10 µs of work. */
#include <fcntl.h>
#include <unistd.h>

__attribute__((noinline)) void work(long steps) {
    for (unsigned long value = 1; steps--;) {
        value = value * 3 + 1;
        __asm__ volatile("" : "+r"(value));
    }
}

int main(void) {
    int zeros = open("/dev/zero", O_RDONLY);
    char byte;
    for (int i = 0; i < 100000; i++) {
        work(10000);
        if (read(zeros, &byte, 1) != 1) return 1;
    }
    return 0;
}
