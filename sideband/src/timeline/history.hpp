// The versions of an address space over time.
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

  const model::Origin* added = nullptr;  // `space` holds it
  // The last versions up to this one that took code away: in any way, and by unmapping it.
  std::uint32_t last_replacement = 0, last_removal = 0;
  Tick all_applied_by{};  // by then, this change and all before it have taken effect
};

struct VersionRange {
  std::uint32_t oldest = 0, newest = 0;
  bool operator==(const VersionRange&) const = default;
};

class History {
 public:
  // How a mapping came to be where it is.
  struct MappingVersions {
    std::uint32_t added = 0;
    std::uint32_t replaced = 0;  // versions before this one may have other code there; 0 if none do
  };

  History() : versions_(1) {}
  explicit History(Version first) : versions_{std::move(first)} {}

  // `version` is the last one with `origin` mapped.
  MappingVersions add(Version version, const model::Origin& origin);
  void add_removal(Version version);

  [[nodiscard]] const std::vector<Version>& versions() const { return versions_; }
  [[nodiscard]] const Version& operator[](std::uint32_t number) const { return versions_[number]; }
  [[nodiscard]] const Version& last() const { return versions_.back(); }
  [[nodiscard]] const Version& at(Tick tick) const {
    return versions_[last_with(&ChangeTiming::tick, tick)];
  }
  [[nodiscard]] MappingVersions versions_of(const model::Origin& origin) const;

  // The versions that a segment of this thread may have run in.
  [[nodiscard]] VersionRange during(const Interval& when, std::uint32_t thread) const;
  // If not, the newest version serves for all of the range.
  [[nodiscard]] bool replaces_code(VersionRange range) const {
    return versions_[range.newest].last_replacement > range.oldest;
  }
  // Whether no one but this thread ever replaces code, which it does only in system calls.
  [[nodiscard]] bool is_replaced_only_by(std::uint32_t thread) const {
    return replacements_.empty() || (thread != 0 && only_author_ == thread);
  }
  // The newest version of the range that needs no further replacement by this thread.
  [[nodiscard]] std::uint32_t before_own_replacement(VersionRange range,
                                                     std::uint32_t thread) const;

 private:
  void append(Version version, bool replaces, bool removes);
  [[nodiscard]] std::uint32_t last_with(Tick ChangeTiming::*member, Tick at_most) const;

  std::vector<Version> versions_;
  std::vector<std::uint32_t> replacements_;
  std::uint32_t only_author_ = 0;  // of the replacements, if they have just one
  std::unordered_map<const model::Origin*, MappingVersions> mapping_versions_;
};

}  // namespace ptsb::flow
