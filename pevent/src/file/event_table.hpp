// Tells which event a record belongs to, and so how it is laid out.
#pragma once

#include <utility>
#include <vector>

#include "pevent/event.hpp"

namespace pevent {

class EventTable {
 public:
  // Every record has this layout.
  explicit EventTable(const Layout& layout = {.sample_id_all = false}) : common_(layout) {}
  EventTable(std::vector<Event> events, ByteOrder order);

  [[nodiscard]] const std::vector<Event>& events() const { return events_; }
  [[nodiscard]] const Event* find(std::uint64_t id) const;
  // Sets event, layout and layout_known.
  void resolve(Record& record) const;

 private:
  [[nodiscard]] const Event* event_of_sample(const Record& record) const;
  [[nodiscard]] const Event* event_of_trailer(const Record& record, std::size_t end) const;
  [[nodiscard]] const Event* event_of(const Record& record) const;

  std::vector<Event> events_;
  // Sorted, not hashed: a file chooses its ids, and could choose them to collide.
  std::vector<std::pair<std::uint64_t, std::size_t>> by_id_;
  bool ids_are_dense_ = false;
  Layout common_;  // the first event's
  bool same_samples_ = true, same_trailers_ = true;
};

}  // namespace pevent
