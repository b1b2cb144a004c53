// Stands in for NCCL, between processes on one machine. The id names a file that they all map. As with NCCL, a rank
// waits for ever for one that has died.

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>

#include "stream.h"

enum { SUCCESS = 0, SYSTEM_ERROR = 2, INVALID_ARGUMENT = 4, FLOAT32 = 7, SUM = 0 };
constexpr size_t MOST_RANKS = 4, AT_ONCE = 1 << 18;

struct Id {
    char path[128];
};

struct Shared {
    std::atomic<long> arrivals;
    float values[MOST_RANKS][AT_ONCE];
};

struct Communicator {
    Shared* shared;
    int rank, count;
    long awaited;

    void meet() {
        awaited += count, shared->arrivals++;
        while (shared->arrivals < awaited) usleep(200);
    }
};

extern "C" {

const char* ncclGetErrorString(int status) { return status == SYSTEM_ERROR ? "unhandled system error" : "invalid argument"; }

int ncclGetUniqueId(Id* id) {
    *id = {"/tmp/emulated-nccl-XXXXXX"};
    int file = mkstemp(id->path);
    return file >= 0 && ftruncate(file, sizeof(Shared)) == 0 && close(file) == 0 ? SUCCESS : SYSTEM_ERROR;
}

int ncclCommInitRank(Communicator** communicator, int count, Id id, int rank) {
    int file = open(id.path, O_RDWR);
    if (file < 0 || size_t(count) > MOST_RANKS) return SYSTEM_ERROR;
    void* shared = mmap(nullptr, sizeof(Shared), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    *communicator = new Communicator{(Shared*)shared, rank, count, 0};
    (*communicator)->meet();
    return unlink(id.path), close(file), SUCCESS;
}

int ncclAllReduce(const float* from, float* to, size_t length, int type, int operation, Communicator* own, void*) {
    if (type != FLOAT32 || operation != SUM) return INVALID_ARGUMENT;
    enqueue([=] {
        for (size_t start = 0; start < length; start += AT_ONCE) {
            size_t count = std::min(AT_ONCE, length - start);
            std::copy_n(from + start, count, own->shared->values[own->rank]);
            own->meet();
            std::fill_n(to + start, count, 0.0f);
            for (int rank = 0; rank < own->count; rank++) {
                for (size_t at = 0; at < count; at++) to[start + at] += own->shared->values[rank][at];
            }
            own->meet();
        }
    });
    return SUCCESS;
}

int ncclCommDestroy(Communicator* communicator) { return delete communicator, SUCCESS; }
}
