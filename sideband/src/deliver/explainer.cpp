#include "deliver/explainer.hpp"

#include <fmt/core.h>

namespace ptsb::flow {

std::optional<Event> Explainer::before(const DecodedItem& decoded) {
  const auto* batch = std::get_if<Batch>(&decoded.item);
  if (batch == nullptr) return {};
  const std::tuple now{decoded.thread, batch->doubt};
  if (std::exchange(last_[batch->place.buffer], now) == now) return {};

  std::string text;
  if (batch->doubt == Doubt::mismatch || batch->doubt == Doubt::partial_trace) {
    text = fmt::format("left open, {}: {}", name(batch->doubt), meaning(batch->doubt));
  } else if (decoded.thread == nullptr) {
    text =
        fmt::format("left open, {}: {}", name(GapCause::no_thread), meaning(GapCause::no_thread));
  } else {
    const std::string against =
        decoded.runner_up != nullptr
            ? fmt::format(" against tid {}", raw(decoded.runner_up->thread.tid))
            : "";
    text =
        batch->doubt == Doubt::none
            ? fmt::format("decided{} by {}: {}", against, name(decoded.rule), reason(decoded.rule))
            : fmt::format("left open{}, {}: {}", against, name(decoded.rule), reason(decoded.rule));
  }
  return Event{.place = batch->place, .kind = Event::Kind::explanation, .text = std::move(text)};
}

}  // namespace ptsb::flow
