// Loaded into each node with LD_PRELOAD. The test steers it by files in the node's folder `machine`:
//
//   full           while this exists, writes in the data folder fail with ENOSPC
//   refused        is made when one to the log has
//   slow           while this exists, each sync takes up to 200 ms longer
//   stalled        while this exists, no sync finishes
//   files-stalled  the same, but for the log's
//   clock          holds the seconds that are added to the time of day, in 8 bytes
//
// What a power cut may undo is written to the file `journal` of a disk: `machine` for the data
// folder, and `$FERMATA_FILES.disk` for the file ports. Each line starts with the time, and names
// files and folders by their inodes:
//
//   sync INODE SIZE OFFSET
//   make INODE FOLDER NAME
//   move INODE FOLDER NAME TO_FOLDER TO_NAME
//
// What is deleted is moved to the disk's `graves/INODE`, which has the TO_FOLDER 0.

#define _GNU_SOURCE
#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <time.h>
#include <unistd.h>

// A sixth argument, by which the filter knows the renames that are made here.
#define OURS 0x0c4a05

static const char *files;
static char files_disk[PATH_MAX];
static volatile long long *clock_offset;
static int (*real_clock)(clockid_t, struct timespec *);

static int is_set(const char *flag) { return access(flag, F_OK) == 0; }

static long long now(void) {
  struct timespec time;
  real_clock(CLOCK_REALTIME, &time);
  return time.tv_sec * 1000000000LL + time.tv_nsec;
}

int clock_gettime(clockid_t clock, struct timespec *time) {
  int result = real_clock ? real_clock(clock, time) : syscall(SYS_clock_gettime, clock, time);
  if (clock == CLOCK_REALTIME && clock_offset) time->tv_sec += *clock_offset;
  return result;
}

// The disk that an open file is on, or NULL. sled is left out, since a power cut takes all of it.
static const char *disk_of(int fd, char path[PATH_MAX]) {
  char link[32];
  snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
  ssize_t length = readlink(link, path, PATH_MAX - 1);
  path[length < 0 ? 0 : length] = 0;
  if (strstr(path, "/fermata-data")) return strstr(path, "/sled") ? NULL : "machine";
  return files && strncmp(path, files, strlen(files)) == 0 ? files_disk : NULL;
}

static void record(const char *disk, long long time, const char *format, ...) {
  char path[PATH_MAX + 16], line[1024];
  va_list arguments;
  va_start(arguments, format);
  int length = sprintf(line, "%lld\t", time);
  length += vsnprintf(line + length, sizeof line - length, format, arguments);
  va_end(arguments);
  snprintf(path, sizeof path, "%s/journal", disk);
  int journal = syscall(SYS_openat, AT_FDCWD, path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0644);
  if (syscall(SYS_write, journal, line, length) != length) {
    perror("the test cannot write its journal");
    abort();
  }
  close(journal);
}

// A name in a folder. `inode` is 0 if nothing has that name.
struct place {
  const char *disk, *name;
  unsigned long long folder, inode;
};

static struct place find(int at, const char *path) {
  char folder[PATH_MAX];
  const char *slash = strrchr(path, '/');
  snprintf(folder, sizeof folder, "%.*s.", slash ? (int)(slash - path + 1) : 0, path);
  int fd = syscall(SYS_openat, at, folder, O_PATH | O_CLOEXEC);
  struct place place = {.name = slash ? slash + 1 : path};
  struct stat found;
  if (fd < 0) return place;
  place.disk = disk_of(fd, folder);
  if (fstat(fd, &found) == 0) place.folder = found.st_ino;
  if (fstatat(fd, place.name, &found, AT_SYMLINK_NOFOLLOW) == 0) place.inode = found.st_ino;
  close(fd);
  return place;
}

static void record_move(struct place from, struct place to) {
  record(from.disk, now(), "move\t%llu\t%llu\t%s\t%llu\t%s\n", from.inode, from.folder, from.name,
         to.folder, to.name);
}

static void record_new(int at, const char *path) {
  struct place it = find(at, path);
  if (it.disk && it.inode) record(it.disk, now(), "make\t%llu\t%llu\t%s\n", it.inode, it.folder, it.name);
}

static const struct place GRAVE = {.name = ""};

static char *grave_of(struct place it, char path[PATH_MAX + 32]) {
  snprintf(path, PATH_MAX + 32, "%s/graves/%llu", it.disk, it.inode);
  return path;
}

static int really_move(int from_at, const char *from, int to_at, const char *to, int flags) {
  int result = syscall(SYS_renameat2, from_at, from, to_at, to, flags, OURS);
  // This clears the register, or another's rename might pass for ours.
  syscall(SYS_getpid, 0, 0, 0, 0, 0, 0);
  return result;
}

static int move(int from_at, const char *from_path, int to_at, const char *to_path, int flags) {
  char grave[PATH_MAX + 32];
  struct place from = find(from_at, from_path), to = find(to_at, to_path);
  int replaces = to.disk && to.inode && from.inode && !flags &&
                 linkat(to_at, to_path, AT_FDCWD, grave_of(to, grave), 0) == 0;
  if (really_move(from_at, from_path, to_at, to_path, flags) != 0) return -1;
  if (replaces) record_move(to, GRAVE);
  if (from.disk && from.disk == to.disk) record_move(from, to);
  return 0;
}

int rename(const char *from, const char *to) { return move(AT_FDCWD, from, AT_FDCWD, to, 0); }

static int is_empty(int at, const char *path) {
  DIR *folder = fdopendir(syscall(SYS_openat, at, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  int names = 0;
  while (folder && readdir(folder)) names++;
  if (folder) closedir(folder);
  return names == 2;
}

int unlinkat(int at, const char *path, int flags) {
  char grave[PATH_MAX + 32];
  struct place it = find(at, path);
  struct stat found;
  int may_go = it.disk && fstatat(at, path, &found, AT_SYMLINK_NOFOLLOW) == 0 &&
               (flags & AT_REMOVEDIR ? is_empty(at, path) : !S_ISDIR(found.st_mode));
  if (!may_go) return syscall(SYS_unlinkat, at, path, flags);
  if (really_move(at, path, AT_FDCWD, grave_of(it, grave), 0) != 0) return -1;
  record_move(it, GRAVE);
  return 0;
}

int unlink(const char *path) { return unlinkat(AT_FDCWD, path, 0); }

int rmdir(const char *path) { return unlinkat(AT_FDCWD, path, AT_REMOVEDIR); }

int mkdir(const char *path, mode_t mode) {
  if (syscall(SYS_mkdirat, AT_FDCWD, path, mode) != 0) return -1;
  record_new(AT_FDCWD, path);
  return 0;
}

int open64(const char *path, int flags, ...) {
  va_list arguments;
  va_start(arguments, flags);
  int mode = va_arg(arguments, int), is_new = flags & O_CREAT && !is_set(path);
  va_end(arguments);
  int fd = syscall(SYS_openat, AT_FDCWD, path, flags, mode);
  if (fd >= 0 && is_new) record_new(AT_FDCWD, path);
  return fd;
}

static int is_full(int fd) {
  char path[PATH_MAX];
  if (!is_set("machine/full")) return 0;
  disk_of(fd, path);
  if (!strstr(path, "/fermata-data/")) return 0;
  if (strstr(path, ".wal")) close(syscall(SYS_openat, AT_FDCWD, "machine/refused", O_CREAT, 0644));
  errno = ENOSPC;
  return 1;
}

ssize_t write(int fd, const void *bytes, size_t length) {
  return is_full(fd) ? -1 : syscall(SYS_write, fd, bytes, length);
}

ssize_t writev(int fd, const struct iovec *parts, int count) {
  return is_full(fd) ? -1 : syscall(SYS_writev, fd, parts, count);
}

ssize_t pwrite64(int fd, const void *bytes, size_t length, off64_t offset) {
  return is_full(fd) ? -1 : syscall(SYS_pwrite64, fd, bytes, length, offset);
}

static int sync_and_record(long call, int fd) {
  char path[PATH_MAX];
  struct stat before;
  long long began = now();
  const char *disk = disk_of(fd, path);
  if (!disk || fstat(fd, &before) != 0) return syscall(call, fd);
  if (is_set("machine/slow")) usleep(began / 1000 % 200000);
  while (is_set("machine/stalled") || (is_set("machine/files-stalled") && !strstr(path, ".wal"))) usleep(1000);
  if (syscall(call, fd) != 0) return -1;
  // A node that is killed before this line is written has not heard of the sync either.
  record(disk, began, "sync\t%llu\t%lld\t%lld\n", (unsigned long long)before.st_ino,
         (long long)before.st_size, (long long)lseek(fd, 0, SEEK_CUR));
  return 0;
}

int fsync(int fd) { return sync_and_record(SYS_fsync, fd); }

int fdatasync(int fd) { return sync_and_record(SYS_fdatasync, fd); }

// Some libraries rename without the C library. The kernel turns those calls into a signal.
static void on_rename(int signal, siginfo_t *info, void *context) {
  mcontext_t *machine = &((ucontext_t *)context)->uc_mcontext;
#if defined(__x86_64__)
  greg_t *all = machine->gregs, *result = all + REG_RAX;
  long given[] = {all[REG_RDI], all[REG_RSI], all[REG_RDX], all[REG_R10], all[REG_R8]};
#else
  long *given = (long *)machine->regs, *result = given;
#endif
  int before = errno, flags = info->si_syscall == SYS_renameat2 ? given[4] : 0;
  *result = move(given[0], (char *)given[1], given[2], (char *)given[3], flags) == 0 ? 0 : -errno;
  errno = before;
}

__attribute__((constructor)) static void start(void) {
  real_clock = dlsym(RTLD_NEXT, "clock_gettime");
  int clock = syscall(SYS_openat, AT_FDCWD, "machine/clock", O_RDONLY | O_CLOEXEC);
  clock_offset = mmap(NULL, sizeof *clock_offset, PROT_READ, MAP_SHARED, clock, 0);
  files = getenv("FERMATA_FILES");
  snprintf(files_disk, sizeof files_disk, "%s.disk", files);
  struct sock_filter steps[] = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_renameat, 1, 0),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_renameat2, 0, 3),
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args[5])),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, OURS, 1, 0),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_TRAP),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
  };
  struct sock_fprog filter = {sizeof steps / sizeof *steps, steps};
  struct sigaction action = {.sa_sigaction = on_rename, .sa_flags = SA_SIGINFO};
  if (clock_offset == MAP_FAILED || sigaction(SIGSYS, &action, NULL) ||
      prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) || prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter))
    abort();
}
