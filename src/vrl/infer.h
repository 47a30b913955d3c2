// infer.h: what a program makes of events of a known type, and which of its lines gives each field its value.
#pragma once

#include "vrl/vrl.h"

// A write to a field that nothing later in the program undoes.
typedef struct {
    VrlSource where;      // its text is the start of the line's code; empty if that might show a secret
    const Value *example; // a value that it certainly gives, or one in the same format; or NULL
} VrlWrite;

typedef VEC(VrlWrite) VrlWrites;

Type type_any_event(Arena *arena);

// The program, checked again for this type of `.`. It cannot be run; free it with vrl_free().
// Where the type cannot be followed, as into code that it makes unreachable, it is checked for any object instead.
Program *vrl_infer(const Program *program, Type event_type);

// These take what vrl_infer() gave, as does vrl_event_type(). Results borrow only from the arena.
// The first is false if the program leaves the field alone; one that only deletes it has no writes.
bool vrl_last_writes(const Program *program, Str field, Arena *arena, VrlWrites *writes);
bool vrl_may_abort(const Program *program);
