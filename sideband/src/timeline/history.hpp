// Keeps every version of an address space, so that trace can be decoded against the code that was
// mapped when it ran.
#pragma once

#include <unordered_map>
#include <vector>

#include "model/address_space.hpp"
#include "timeline/tick.hpp"

namespace ptsb::flow {

// An address space after one change. Versions are numbered from 0 within their history.
struct Version {
  model::AddressSpace space;
  ChangeTiming timing;
  Time time{};
  std::uint64_t record_offset = 0;

  const model::Origin* added = nullptr;  // the mapping that this change added, if any
  // The numbers of the latest versions, up to this one, that overwrote or unmapped code, and that
  // unmapped code. 0 if there are none.
  std::uint32_t last_replacement = 0, last_removal = 0;
  Tick all_applied_by{};  // by then, this change and all before it have taken effect
};

struct VersionRange {
  std::uint32_t oldest = 0, newest = 0;
  bool operator==(const VersionRange&) const = default;
};

class History {
 public:
  // The version that added a mapping, and the one since which its addresses have had this code.
  struct MappingVersions {
    std::uint32_t added = 0;
    std::uint32_t replaced = 0;  // 0 if no earlier version has other code there
  };

  History() : versions_(1) {}
  explicit History(Version first) : versions_{std::move(first)} {}

  // `version` must be last() plus the mapping `origin`.
  MappingVersions add(Version version, const model::Origin& origin);
  // The same for JIT code. `hides_code`: it lies over code of another history that may have run.
  void add_load(Version version, const model::Origin& origin, bool hides_code);
  void add_removal(Version version);

  [[nodiscard]] const std::vector<Version>& versions() const { return versions_; }
  [[nodiscard]] const Version& operator[](std::uint32_t number) const { return versions_[number]; }
  [[nodiscard]] const Version& last() const { return versions_.back(); }
  [[nodiscard]] const Version& at(Tick tick) const {
    return versions_[last_with(&ChangeTiming::tick, tick)];
  }
  [[nodiscard]] MappingVersions versions_of(const model::Origin& origin) const;

  // The versions that a segment may have run in. `thread` is its thread's serial, or 0 if unknown.
  [[nodiscard]] VersionRange during(const Interval& when, std::uint32_t thread) const {
    // Most trace comes after the last change.
    const Version& newest = last();
    if (versions_.size() != 1 &&
        (std::max(newest.timing.tick, newest.all_applied_by) > when.earliest ||
         newest.timing.earliest > when.latest_end))
      return search_during(when, thread);
    const auto number = static_cast<std::uint32_t>(versions_.size() - 1);
    return {number, number};
  }
  // If false, the range only adds code, so its newest version can decode all of it.
  [[nodiscard]] bool replaces_code(VersionRange range) const {
    return versions_[range.newest].last_replacement > range.oldest;
  }
  // Whether no other thread ever replaces code. If so, code changes only in this one's system
  // calls.
  [[nodiscard]] bool is_replaced_only_by(std::uint32_t thread) const {
    return replacements_.empty() || (thread != 0 && only_author_ == thread);
  }
  // The last version of the range before this thread itself replaces code.
  [[nodiscard]] std::uint32_t before_own_replacement(VersionRange range,
                                                     std::uint32_t thread) const;

 private:
  MappingVersions add(Version version, const model::Origin& origin, bool hides_code);
  [[nodiscard]] VersionRange search_during(const Interval& when, std::uint32_t thread) const;
  void append(Version version, bool replaces, bool removes);
  [[nodiscard]] std::uint32_t last_with(Tick ChangeTiming::*member, Tick at_most) const;

  std::vector<Version> versions_;
  std::vector<std::uint32_t> replacements_;  // versions that overwrote or unmapped code
  std::uint32_t only_author_ = 0;            // the thread that made all replacements, or 0
  std::unordered_map<const model::Origin*, MappingVersions> mapping_versions_;
};

}  // namespace ptsb::flow
