#include "api/options.h"

#include <algorithm>
#include <cstring>

#include "api/call.h"
#include "runtime/thread_pool.h"

struct ferrule_pool {
  std::shared_ptr<ferrule::ThreadPool> threads;
};

namespace ferrule::api {
namespace {

constexpr size_t kFirstOptionsSize = offsetof(ferrule_options, lock_memory) + sizeof(int32_t);
constexpr size_t kMaxOptionsSize = 1024;

std::shared_ptr<ThreadPool> make_pool(int32_t threads, const int32_t* cpus, size_t cpu_count) {
  return std::make_shared<ThreadPool>(threads, array(cpus, cpu_count, "cpus"));
}

/// The members that an older caller lacks are zero, and those of a newer one must be.
ferrule_options current_version(const ferrule_options* given) {
  ferrule_options options{};
  if (given == nullptr) return options;
  require_argument(given->size >= kFirstOptionsSize && given->size <= kMaxOptionsSize,
                   "the options' `size` is {}, and should be their sizeof", given->size);
  const std::span bytes(reinterpret_cast<const char*>(given), given->size);
  const size_t known = std::min(bytes.size(), sizeof options);
  require_argument(std::ranges::all_of(bytes.subspan(known), std::logical_not{}),
                   "an option is set that Ferrule {} does not have", ferrule_version());
  std::memcpy(&options, bytes.data(), known);
  return options;
}

}  // namespace

SessionOptions read_options(const ferrule_options* options) {
  const ferrule_options given = current_version(options);
  require_argument(given.pool == nullptr || (given.threads == 0 && given.cpu_count == 0),
                   "a session on a shared pool cannot have `threads` or `cpus` of its own");
  SessionOptions result;
  if (given.backend != nullptr) result.backend = given.backend;
  result.pool = given.pool != nullptr ? given.pool->threads
                                      : make_pool(given.threads, given.cpus, given.cpu_count);
  result.lock_memory = given.lock_memory != 0;
  if (given.cache_dir != nullptr) result.cache_dir = given.cache_dir;
  if (given.max_workspace != 0) result.max_workspace = given.max_workspace;
  result.tuning = given.tuning;
  result.fast_math = given.fast_math != 0;
  result.fp16 = given.fp16 != 0;
  return result;
}

}  // namespace ferrule::api

ferrule_status ferrule_pool_create(int32_t threads, const int32_t* cpus, size_t cpu_count,
                                   ferrule_pool** pool) {
  using namespace ferrule::api;
  return create(pool, [&] { return new ferrule_pool{make_pool(threads, cpus, cpu_count)}; });
}

void ferrule_pool_free(ferrule_pool* pool) {
  ferrule::api::call([&] { delete pool; });
}
