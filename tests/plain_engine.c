// The embedded engine's process, for builds whose own programs have a sanitizer. See CMakeLists.txt.
#include "clickhouse/embedded.h"

int main(int argc, char **argv)
{
    embedded_main(argc, argv);
    return EXIT_FAILURE;
}
