// Every type of component that a config can name.
#include "cli/command.h"
#include "pipeline/sink.h"
#include "pipeline/source.h"
#include "pipeline/transform.h"

// X(SourceType, file_source) stands for `const SourceType file_source`.
// clang-format off
#define COMPONENTS(X) \
    /* sources */ \
    /* transforms */ \
    /* sinks */ \
    /* the end */
// clang-format on

#define DECLARE(Type, name) extern const Type name;
COMPONENTS(DECLARE)

#define LIST(Type, name) &(name).component,
const ComponentType *const component_types[] = {COMPONENTS(LIST) NULL};
