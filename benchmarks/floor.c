/* Preloaded, this leaves a -pg program with nothing but the calls of its hook. */
void mcount(void) {}
void _mcount(void) {}
void __monstartup(void) {}
void monstartup(void) {}
void _mcleanup(void) {}
