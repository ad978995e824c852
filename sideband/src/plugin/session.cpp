#include "plugin/session.hpp"

pt_sb_session::~pt_sb_session() {
  advance_notifier = nullptr;
  channels.clear();  // a plugin's dtor may still use the session
  shared->sections.forget_callers();
  shared->notifier = nullptr;
}

int pt_sb_session::event(pt_image** image, const pt_event* event, std::size_t size,
                         std::optional<std::uint64_t> trace_offset, FILE* stream,
                         std::uint32_t flags) {
  if (event == nullptr || size < offsetof(pt_event, reserved)) return -pte_invalid;
  const ptsb::plugin::WideEvent wide(event, size);
  return exclusively([&] {
    now.before = now.after;
    now.after = now.before.after_event(wide, ++now.number);
    now.trace_offset = trace_offset;
    channels.advance(wide.get().tsc, image, &wide.get(), stream, flags);
    channels.apply_deferred(image, wide.get());
    return 0;
  });
}

int pt_sb_session::switch_to(pt_image** image, ptsb::plugin::Context& context) {
  auto next = context.shared_from_this();  // the notifier may remove it
  if (switch_notifier != nullptr) {
    if (const int status = switch_notifier(&context, switch_notifier_data); status < 0) {
      return status;
    }
  }
  *image = &context.image_to_run();
  running = {std::move(next), ptsb::plugin::Task{.pid = context.process().pid}};
  return 0;
}
