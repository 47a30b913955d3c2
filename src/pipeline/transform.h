// transform.h: a component that turns events into other events.
#pragma once

#include "pipeline/component.h"

typedef struct {
    ComponentType component;
    // Runs on several workers at once, so all that it changes in `self` must be atomic.
    void (*apply)(void *self, Work *work, const Event *events, size_t count);
} TransformType;
