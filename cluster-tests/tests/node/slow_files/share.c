// Loaded into a node with LD_PRELOAD, to make a file port's folder behave like a troubled share.
// Files in the node's current folder steer it:
//
//   write-stalled   while this exists, the sync of a work file does not finish
//   rename-stalled  while this exists, the rename of a work file does not happen
//   rename-fails    while this exists, that rename fails
//   sync-fails      while this exists, a folder cannot be synced once a work file has been renamed
//   stalled         is made when a call has begun to wait

#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

static _Atomic int has_renamed;

static int exists(const char *name) { return access(name, F_OK) == 0; }

static void stall(const char *name) {
  if (exists(name)) close(open("stalled", O_WRONLY | O_CREAT | O_CLOEXEC, 0644));
  while (exists(name)) usleep(1000);
}

static int ends_with(const char *text, const char *end) {
  return strlen(text) >= strlen(end) && strcmp(text + strlen(text) - strlen(end), end) == 0;
}

static int is_named(int fd, const char *end) {
  char link[32], path[PATH_MAX] = {0};
  snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
  return readlink(link, path, PATH_MAX - 1) > 0 && ends_with(path, end);
}

int rename(const char *from, const char *to) {
  if (ends_with(from, ".part")) {
    stall("rename-stalled");
    if (exists("rename-fails")) return errno = EIO, -1;
    has_renamed = 1;
  }
  return syscall(SYS_renameat2, AT_FDCWD, from, AT_FDCWD, to, 0);
}

int fdatasync(int fd) {
  if (is_named(fd, ".part")) stall("write-stalled");
  return syscall(SYS_fdatasync, fd);
}

int fsync(int fd) {
  if (has_renamed && exists("sync-fails") && is_named(fd, "/out")) return errno = EIO, -1;
  return syscall(SYS_fsync, fd);
}
