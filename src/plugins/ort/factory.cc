#include <algorithm>
#include <cctype>
#include <list>
#include <mutex>
#include <span>

#include "plugins/ort/provider.h"

namespace ferrule::provider {
namespace {

/// The host keeps a provider's options among the session's, behind a prefix.
plugin::Settings settings_in(const host::Api& api, const host::SessionOptions* session) {
  std::string prefix = fmt::format("ep.{}.", kName);
  for (char& letter : prefix) letter = static_cast<char>(std::tolower(letter));
  const host::Api::Owned<host::KeyValuePairs> entries(
      api.get<host::KeyValuePairs*>(api.config_entries, session), api.release_pairs);
  const char* const* keys = nullptr;
  const char* const* values = nullptr;
  size_t count = 0;
  api.read_pairs(entries.get(), &keys, &values, &count);

  plugin::Settings settings;
  for (size_t i = 0; i < count; ++i) {
    const std::string key = keys[i];
    if (key.starts_with(prefix)) settings[key.substr(prefix.size())] = values[i];
  }
  return settings;
}

class ProviderFactory : public host::Factory {
 public:
  explicit ProviderFactory(const host::ApiBase& base) : api_(base) {
    name = [](const Factory*) { return kName; };
    vendor = [](const Factory*) { return "Ferrule"; };
    vendor_id = [](const Factory*) { return 0U; };
    version_string = [](const Factory*) { return ferrule_version(); };
    supported_devices = offer_cpu;
    create_ep = [](Factory* factory, auto*, auto*, size_t, const host::SessionOptions* session,
                   const void*, host::Ep** provider) {
      const host::Api& api = static_cast<ProviderFactory*>(factory)->api_;
      return api.answer(
          [&] { *provider = new Provider(api, plugin::parse_options(settings_in(api, session))); });
    };
    release_ep = [](Factory*, host::Ep* provider) {
      api::call([&] { delete static_cast<Provider*>(provider); });
    };

    // Tensors stay in the host's ordinary memory.
    create_allocator = [](Factory*, auto*, auto*, void** none) -> host::Status* {
      *none = nullptr;
      return nullptr;
    };
    release_allocator = [](Factory*, void*) {};
    create_data_transfer = [](Factory*, void** none) -> host::Status* {
      *none = nullptr;
      return nullptr;
    };
    is_stream_aware = [](const Factory*) { return false; };
  }

 private:
  static host::Status* offer_cpu(Factory* factory, const host::HardwareDevice* const* devices,
                                 size_t count, host::EpDevice** offered, size_t room,
                                 size_t* made) {
    constexpr int32_t kCpu = 0;
    const host::Api& api = static_cast<ProviderFactory*>(factory)->api_;
    const std::span all(devices, count);
    const auto cpu = std::ranges::find(all, kCpu, api.hardware_type);
    *made = cpu != all.end() && room > 0 ? 1 : 0;
    return *made > 0 ? api.create_ep_device(factory, *cpu, nullptr, nullptr, offered) : nullptr;
  }

  host::Api api_;
};

/// Factories are never freed. The host calls one when a session ends, which may be after it has
/// released that.
host::Factory* make_factory(const host::ApiBase& base) {
  static std::mutex mutex;
  static auto* const factories = new std::list<ProviderFactory>;
  const std::scoped_lock lock(mutex);
  return &factories->emplace_back(base);
}

}  // namespace
}  // namespace ferrule::provider

// What ONNX Runtime looks for in a plugin's library.

using namespace ferrule::provider;

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" FERRULE_API host::Status* CreateEpFactories(const char* /*registered_name*/,
                                                       const host::ApiBase* base,
                                                       const void* /*log*/,
                                                       host::Factory** factories, size_t room,
                                                       size_t* made) {
  *made = 0;
  if (host::Status* refusal = host::refuse_if_old(*base)) return refusal;
  return host::Api(*base).answer([&] {
    if (room == 0) return;
    *factories = make_factory(*base);
    *made = 1;
  });
}

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" FERRULE_API host::Status* ReleaseEpFactory(host::Factory* /*factory*/) {
  return nullptr;
}
