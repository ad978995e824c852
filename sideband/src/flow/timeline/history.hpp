// The versions of an address space over time.
#pragma once

#include <vector>

#include "flow/scan/scan.hpp"
#include "model/address_space.hpp"

namespace ptsb::flow {

// A place in the sideband: perf time if its records have times, else a count of records.
enum class Tick : std::uint64_t {};
inline constexpr Tick last_tick{~0ULL};

// A segment began in [earliest, latest_begin] and ended by latest_end.
struct Interval {
  Tick earliest{}, latest_begin = last_tick, latest_end = last_tick;
};

struct Moment {
  Tick tick{};
  Tick earliest{}, latest{};  // for other threads, whose records need not be in order with it
  std::uint32_t author = 0;   // the serial of the thread that was in the kernel for it, or 0
};

struct Version {
  enum class Cause : std::uint8_t { start, fork, exec, change };

  model::AddressSpace space;
  Moment moment;
  Cause cause = Cause::start;
  // Within an epoch mappings are only added, so its later versions serve for its earlier ones.
  std::uint32_t epoch = 0;
  Tick born{};  // when the program that it belongs to was loaded
  Time time{};
  std::uint64_t record_offset = 0;
};

class History {
 public:
  // More epochs than this are not tried for one segment.
  static constexpr std::size_t most_choices = 24;

  struct Choices {
    std::vector<const Version*> versions;  // oldest first; one for each epoch
    bool complete = true;
    bool may_change_inside = false;  // the segment, since another thread made the change
  };

  explicit History(Version first) : versions_{std::move(first)} {}

  // Starts an epoch if the version hides or drops code of the one before.
  void add(Version version, bool replaces);
  // Whether mapping this would give any address other code.
  [[nodiscard]] bool replaced_by(const model::Origin& origin) const;

  [[nodiscard]] const std::vector<Version>& versions() const { return versions_; }
  [[nodiscard]] const Version& last() const { return versions_.back(); }
  [[nodiscard]] const Version& at(Tick tick) const { return last_with(&Moment::tick, tick); }
  [[nodiscard]] const Version& epoch_start(std::uint32_t epoch) const {
    return versions_[epoch_starts_[epoch]];
  }
  void choose(const Interval& when, std::uint32_t thread, Choices& choices) const;

 private:
  [[nodiscard]] const Version& last_with(Tick Moment::*member, Tick at_most) const;

  std::vector<Version> versions_;
  std::vector<std::size_t> epoch_starts_{0};
};

// Spans of time in which records were lost.
class Losses {
 public:
  void add(Tick from, Tick to);
  // Whether a record may be missing from [from, to].
  [[nodiscard]] bool touch(Tick from, Tick to) const;
  // As much as is needed to answer for spans that end after all of these.
  [[nodiscard]] Losses inherited() const;

 private:
  std::vector<std::pair<Tick, Tick>> spans_;  // disjoint and in order
};

}  // namespace ptsb::flow
