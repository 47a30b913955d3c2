// file.h: whole files and descriptors. What millrace creates is private to its user.
#pragma once

#include "base/buf.h"
#include "base/error.h"

// For AUTO(fd_close); leaves -1 behind.
void fd_close(int *fd);

bool fd_write(int fd, Str bytes, Error *err); // all of them

// Appends what is left to read, and refuses more than `max_bytes` of it.
bool fd_read(int fd, size_t max_bytes, Buf *out, Error *err);
bool file_read(const char *path, size_t max_bytes, Buf *out, Error *err); // errors name the path

// Replaces a file so that a crash leaves either the old contents or the new.
bool file_replace(const char *path, Str contents, Error *err);

bool folder_create(const char *path, Error *err); // with its parents; fine if it exists

// Fails if we are root and the folder is another user's, who could not open the files that we would make in it.
bool folder_check_owner(const char *path, Error *err);
