// The functions of libipt-sb.h.
#include "libipt-sb.h"

#include "plugin/perf_channel.hpp"
#include "support/mapped_file.hpp"

namespace ptsb::plugin {
namespace {

class CallersPlugin final : public Channel {
 public:
  CallersPlugin(Session& session, const pt_sb_decoder_config& config)
      : Channel(config.primary != 0), session_(session), config_(config) {}
  ~CallersPlugin() override {
    if (config_.dtor != nullptr) config_.dtor(config_.priv);
  }

  int fetch(std::uint64_t& tsc) override {
    return config_.fetch != nullptr ? config_.fetch(&session_, &tsc, config_.priv)
                                    : -pte_bad_config;
  }
  int print(FILE* stream, std::uint32_t flags) override {
    return config_.print != nullptr ? config_.print(&session_, stream, flags, config_.priv) : 0;
  }
  int apply(pt_image** image, const pt_event& event) override {
    return config_.apply != nullptr ? config_.apply(&session_, image, &event, config_.priv) : 0;
  }
  int apply_deferred(pt_image** image, const pt_event& event) override {
    return apply(image, event);
  }
  [[nodiscard]] bool has_deferred_work() const override { return true; }

 private:
  Session& session_;
  pt_sb_decoder_config config_;
};

pt_sb_decoder_config read_plugin_config(const pt_sb_decoder_config* config) {
  const std::size_t size = size_member(config);
  pt_sb_decoder_config ours = read_gated(config, size != 0 ? size : sizeof *config);
  // `primary` is half a word, and may be the last that `size` covers.
  constexpr std::size_t primary_at = offsetof(pt_sb_decoder_config, priv) + sizeof ours.priv;
  if (size >= primary_at + sizeof(std::uint32_t)) {
    std::memcpy(&ours, static_cast<const void*>(config), primary_at + sizeof(std::uint32_t));
  }
  return ours;
}

// The C interface passes a const context where its image may still have to be filled.
Context& unconst(const Context* context) { return *const_cast<Context*>(context); }

}  // namespace
}  // namespace ptsb::plugin

using ptsb::plugin::guarded;

const char* pt_sb_errstr(pt_sb_error_code errcode) {
  constexpr const char* texts[] = {"OK", "sideband lost", "trace lost", "image section lost"};
  unsigned code = 0;  // C may pass any int
  std::memcpy(&code, &errcode, sizeof code);
  return code < std::size(texts) ? texts[code] : "bad errcode";
}

pt_sb_session* pt_sb_alloc(pt_image_section_cache* iscache) {
  pt_sb_session* session = nullptr;
  guarded([&] {
    session = new pt_sb_session(iscache);
    return 0;
  });
  return session;
}

void pt_sb_free(pt_sb_session* session) { delete session; }

pt_image_section_cache* pt_sb_iscache(pt_sb_session* session) {
  return session != nullptr ? session->shared->sections.callers() : nullptr;
}

pt_image* pt_sb_kernel_image(pt_sb_session* session) {
  return session != nullptr ? session->shared->kernel.get() : nullptr;
}

pt_sb_error_notifier_t* pt_sb_notify_error(pt_sb_session* session, pt_sb_error_notifier_t* notifier,
                                           void* priv) {
  if (session == nullptr) return nullptr;
  session->shared->notifier_data = priv;
  return std::exchange(session->shared->notifier, notifier);
}

pt_sb_ctx_switch_notifier_t* pt_sb_notify_switch(pt_sb_session* session,
                                                 pt_sb_ctx_switch_notifier_t* notifier,
                                                 void* priv) {
  if (session == nullptr) return nullptr;
  session->switch_notifier_data = priv;
  return std::exchange(session->switch_notifier, notifier);
}

int pt_sb_alloc_decoder(pt_sb_session* session, const pt_sb_decoder_config* config) {
  if (session == nullptr || config == nullptr) return -pte_invalid;
  return guarded([&] {
    session->channels.make_room();  // first, as a failure must not run the caller's dtor
    session->channels.add(std::make_unique<ptsb::plugin::CallersPlugin>(
        *session, ptsb::plugin::read_plugin_config(config)));
    return 0;
  });
}

int pt_sb_alloc_pevent_decoder(pt_sb_session* session, const pt_sb_pevent_config* config) {
  const auto ours = ptsb::plugin::read_config(config);
  if (session == nullptr || !ours || ours->filename == nullptr) return -pte_invalid;
  if (ours->end != 0 && ours->end <= ours->begin) return -pte_invalid;
  return guarded([&]() -> int {
    if (!ptsb::plugin::can_use_sysroot(*ours)) return -pte_not_supported;
    const auto file = pevent::support::MappedFile::open(ours->filename);
    if (!file || ours->begin > file->bytes().size()) return -pte_bad_file;
    pevent::Bytes bytes = file->bytes();
    if (ours->end != 0) bytes = bytes.first(std::min(ours->end, bytes.size()));
    auto channel = std::make_unique<ptsb::plugin::PerfChannel>(*session, *ours);
    std::vector<std::uint8_t> buffer(64 << 10);
    for (bytes = bytes.subspan(ours->begin); !bytes.empty();) {
      const std::size_t size = std::min(bytes.size(), buffer.size());
      file->copy(bytes.first(size), buffer.data());
      channel->records().append({buffer.data(), size});
      bytes = bytes.subspan(size);
    }
    channel->records().close();
    session->channels.make_room();
    session->channels.add(std::move(channel));
    return 0;
  });
}

int pt_sb_init_decoders(pt_sb_session* session) {
  if (session == nullptr) return -pte_invalid;
  return guarded([&] {
    session->channels.start_new();
    return 0;
  });
}

int pt_sb_event(pt_sb_session* session, pt_image** image, const pt_event* event, size_t size,
                FILE* stream, uint32_t flags) {
  return session != nullptr ? session->event(image, event, size, {}, stream, flags) : -pte_invalid;
}

int pt_sb_dump(pt_sb_session* session, FILE* stream, uint32_t flags, uint64_t tsc) {
  if (session == nullptr || stream == nullptr) return -pte_invalid;
  return session->exclusively([&] {
    session->channels.advance(tsc, nullptr, nullptr, stream, flags);
    return 0;
  });
}

int pt_sb_get_context_by_pid(pt_sb_context** context, pt_sb_session* session, uint32_t pid) {
  if (context == nullptr || session == nullptr) return -pte_invalid;
  return guarded([&] {
    session->contexts.get(pevent::Pid{pid});
    return pt_sb_find_context_by_pid(context, session, pid);
  });
}

int pt_sb_find_context_by_pid(pt_sb_context** context, pt_sb_session* session, uint32_t pid) {
  if (context == nullptr || session == nullptr) return -pte_invalid;
  return guarded([&] {
    pt_sb_context* found = session->contexts.find(pevent::Pid{pid});
    if (found != nullptr) found->look_up();
    *context = found;
    return 0;
  });
}

int pt_sb_remove_context(pt_sb_session* session, pt_sb_context* context) {
  if (session == nullptr || context == nullptr) return -pte_invalid;
  return session->contexts.remove(*context) ? 0 : -pte_nosync;
}

int pt_sb_ctx_get(pt_sb_context* context) {
  if (context == nullptr) return -pte_invalid;
  return guarded([&] {
    context->hold();
    return 0;
  });
}

int pt_sb_ctx_put(pt_sb_context* context) {
  if (context == nullptr) return -pte_invalid;
  return context->release() ? 0 : -pte_internal;
}

pt_image* pt_sb_ctx_image(const pt_sb_context* context) {
  pt_image* image = nullptr;
  guarded([&] {
    if (context != nullptr) image = &ptsb::plugin::unconst(context).image();
    return 0;
  });
  return image;
}

// The session argument is not needed, as the context knows its own session's cache.
int pt_sb_ctx_mmap(pt_sb_session*, pt_sb_context* context, const char* filename, uint64_t offset,
                   uint64_t size, uint64_t vaddr) {
  if (context == nullptr) return -pte_internal;
  if (filename == nullptr) return -pte_invalid;
  return guarded([&] {
    auto origin = std::make_shared<ptsb::plugin::FileOrigin>();
    origin->name = filename;
    origin->offset = offset;
    origin->file = ptsb::plugin::examine_file(filename);
    const int problem = ptsb::plugin::check_bytes(*origin);
    // As in libipt, a size past the end of the file means the rest of it.
    if (problem == 0) size = std::min({size, origin->file->size - offset, ~vaddr});
    origin->begin = pevent::Address{vaddr};
    origin->end = origin->begin + size;
    // The caller may look for the section in its cache at once.
    if (context->shared().sections.callers() != nullptr) context->image();
    const int status = context->map(std::move(origin));
    return problem != 0 ? problem : status;
  });
}

int pt_sb_ctx_switch_to(pt_image** image, pt_sb_session* session, const pt_sb_context* context) {
  if (image == nullptr || session == nullptr || context == nullptr) return -pte_internal;
  return guarded([&] { return session->switch_to(image, ptsb::plugin::unconst(context)); });
}
