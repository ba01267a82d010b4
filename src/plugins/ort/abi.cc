#include "plugins/ort/abi.h"

#include <cstdio>

namespace ferrule::provider::host {
namespace {

constexpr int32_t kFail = 1;
constexpr int32_t kInvalidArgument = 2;
constexpr size_t kGetEpApi = 317;

bool offers(const ApiBase& base, uint32_t version) {
  uint32_t major = 0;
  uint32_t minor = 0;
  std::sscanf(base.version_string(), "%u.%u", &major, &minor);
  return major > 1 || minor >= version;
}

}  // namespace

Api::Api(const ApiBase& base)
    : table_(base.get_api(kVersion)),
      ep_table_(static_cast<Table (*)()>(At{table_, kGetEpApi})()),
      fuses_in_one_graph_only(!offers(base, 25)) {}

void Api::check(Status* status) const {
  const Owned<Status> owned(status, release_status);
  if (owned) fail("ONNX Runtime: {}", status_message(status));
}

Status* Api::failure(ferrule_status status) const noexcept {
  // Not the code for a provider's failure, on which Python would run on without us.
  return create_status(status == FERRULE_ERROR_ARGUMENT ? kInvalidArgument : kFail,
                       ferrule_last_error());
}

Status* refuse_if_old(const ApiBase& base) {
  if (offers(base, kVersion)) return nullptr;
  const auto create_status = reinterpret_cast<decltype(Api::create_status)>(base.get_api(1)[0]);
  return create_status(kFail, "Ferrule's execution provider needs ONNX Runtime 1.24 or later");
}

}  // namespace ferrule::provider::host
