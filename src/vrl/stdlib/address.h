// address.h: IP addresses, for the functions that take them.
#pragma once

#include "vrl/function.h"

typedef struct {
    uint8_t bytes[16]; // in network order
    size_t len;        // 4 or 16
} IpAddress;

bool ip_parse(Str text, IpAddress *ip);
bool call_ip(Call *call, Value string, IpAddress *ip); // sets call->err
Value ip_to_string(Arena *arena, const IpAddress *ip); // as RFC 5952 says

// Between 1.2.3.4 and ::ffff:1.2.3.4. Each leaves any other address as it is.
IpAddress ip_mapped(IpAddress ip);
IpAddress ip_unmapped(IpAddress ip);
