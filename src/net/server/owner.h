// owner.h: who is at the other end of a TCP connection within this host.
#pragma once

#include "base/common.h"

// Whether that end is open, and was opened by the user that we run as. False if it is on another host.
bool connection_is_own_users(int fd);
