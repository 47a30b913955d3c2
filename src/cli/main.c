#include <stdio.h>

int main(void) { return puts("millrace " MILLRACE_VERSION) < 0; }
