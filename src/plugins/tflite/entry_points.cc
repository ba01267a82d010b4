#include <algorithm>
#include <functional>

#include "api/call.h"
#include "ferrule/delegate.h"
#include "plugins/tflite/delegate.h"

using namespace ferrule;
using delegate::Delegate;

namespace {

plugin::Settings settings_of(const ferrule_delegate_options& options) {
  api::require_argument(std::ranges::all_of(options.reserved, std::logical_not{}),
                        "an option is set that Ferrule {} does not have", ferrule_version());
  plugin::Settings settings{{"max_workspace", std::to_string(options.max_workspace)},
                            {"threads", std::to_string(options.threads)},
                            {"tuning", std::to_string(options.tuning)}};
  const auto flag = [&](const char* name, int32_t on) { settings[name] = on != 0 ? "1" : "0"; };
  flag("enable_fp16", options.enable_fp16);
  flag("fast_math", options.fast_math);
  flag("lock_memory", options.lock_memory);
  flag("verbose", options.verbose);
  const auto text = [&](const char* name, const char* value) {
    if (value != nullptr) settings[name] = value;
  };
  text("backend", options.backend);
  text("cache_dir", options.cache_dir);
  text("cpus", options.cpus);
  text("report", options.report);
  return settings;
}

/// Null on failure, whose cause goes to `on_error` if there is one.
template <class MakeSettings>
TfLiteDelegate* create(MakeSettings make_settings, void (*on_error)(const char*)) {
  TfLiteDelegate* delegate = nullptr;
  if (api::call([&] { delegate = Delegate::create(make_settings()); }) == FERRULE_OK) {
    return delegate;
  }
  if (on_error != nullptr) {
    on_error(ferrule_last_error());
  } else {
    plugin::log_last_error("no delegate was made");
  }
  return nullptr;
}

}  // namespace

ferrule_delegate_options ferrule_delegate_options_default() { return {}; }

TfLiteDelegate* ferrule_delegate_create(const ferrule_delegate_options* options) {
  return create([&] { return options != nullptr ? settings_of(*options) : plugin::Settings{}; },
                nullptr);
}

void ferrule_delegate_delete(TfLiteDelegate* delegate) {
  if (delegate != nullptr) api::call([&] { Delegate::release(delegate); });
}

// What TFLite looks for in an external delegate's library.

extern "C" FERRULE_DELEGATE_API TfLiteDelegate* tflite_plugin_create_delegate(
    const char* const* keys, const char* const* values, size_t count,
    void (*on_error)(const char*)) {
  const auto make_settings = [&] {
    // Python passes the count as an int, which leaves the upper half of its register undefined.
    const auto given = static_cast<uint32_t>(count);
    const auto texts = api::array(values, given, "values");
    plugin::Settings settings;
    for (auto text = texts.begin(); const char* key : api::array(keys, given, "keys")) {
      settings[api::non_null(key, "key")] = api::non_null(*text++, key);
    }
    return settings;
  };
  return create(make_settings, on_error);
}

extern "C" FERRULE_DELEGATE_API void tflite_plugin_destroy_delegate(TfLiteDelegate* delegate) {
  ferrule_delegate_delete(delegate);
}
