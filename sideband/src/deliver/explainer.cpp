#include "deliver/explainer.hpp"

#include <fmt/core.h>

namespace ptsb::flow {

std::optional<Event> Explainer::before(const Entry& entry) {
  const auto* batch = std::get_if<Batch>(&entry.item);
  if (batch == nullptr) return {};
  const std::tuple now{entry.thread, batch->doubt};
  if (std::exchange(last_[batch->place.buffer], now) == now) return {};

  std::string text;
  if (batch->doubt == Doubt::mismatch || batch->doubt == Doubt::partial_trace) {
    text = fmt::format("left open, {}: {}", name(batch->doubt), meaning(batch->doubt));
  } else if (entry.thread == nullptr) {
    text =
        fmt::format("left open, {}: {}", name(GapCause::no_thread), meaning(GapCause::no_thread));
  } else {
    const std::string rival =
        entry.rival != nullptr ? fmt::format(" against tid {}", raw(entry.rival->thread.tid)) : "";
    text = batch->doubt == Doubt::none
               ? fmt::format("decided{} by {}: {}", rival, name(entry.rule), reason(entry.rule))
               : fmt::format("left open{}, {}: {}", rival, name(entry.rule), reason(entry.rule));
  }
  return Event{.place = batch->place, .kind = Event::Kind::explanation, .text = std::move(text)};
}

}  // namespace ptsb::flow
