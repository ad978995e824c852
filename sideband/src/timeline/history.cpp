#include "timeline/history.hpp"

#include <algorithm>

namespace ptsb::flow {
namespace {

// Limits each search in this file. Past it a wider range of versions is returned, which is slower
// or less certain but never wrong.
constexpr std::size_t most_compared = 256;

}  // namespace

History::MappingVersions History::add(Version version, const model::Origin& origin) {
  return add(std::move(version), origin, false);
}

void History::add_load(Version version, const model::Origin& origin, bool hides_code) {
  mapping_versions_[&origin] = add(std::move(version), origin, hides_code);
}

History::MappingVersions History::add(Version version, const model::Origin& origin,
                                      bool hides_code) {
  const auto number = static_cast<std::uint32_t>(versions_.size());
  MappingVersions numbers{number, last().last_removal};
  std::size_t compared = 0;
  const bool replaces =
      hides_code ||
      last().space.any_of(
          [&](const model::Mapping& covered) {
            numbers.replaced = std::max(numbers.replaced, versions_of(*covered.origin).replaced);
            return ++compared > most_compared || !model::same_code(*covered.origin, origin);
          },
          origin.begin, origin.end);
  if (replaces) numbers.replaced = number;
  if (numbers.replaced != 0) mapping_versions_[&origin] = numbers;
  version.added = &origin;
  append(std::move(version), replaces, false);
  return numbers;
}

void History::add_removal(Version version) { append(std::move(version), true, true); }

void History::append(Version version, bool replaces, bool removes) {
  const auto number = static_cast<std::uint32_t>(versions_.size());
  ChangeTiming& timing = version.timing;
  timing.tick = std::max(timing.tick, last().timing.tick);
  timing.earliest = std::max(timing.earliest, last().timing.earliest);
  version.all_applied_by = std::max(timing.latest, last().all_applied_by);
  version.last_replacement = replaces ? number : last().last_replacement;
  version.last_removal = removes ? number : last().last_removal;
  if (replaces) {
    only_author_ = replacements_.empty() || only_author_ == timing.author ? timing.author : 0;
    replacements_.push_back(number);
  }
  versions_.push_back(std::move(version));
}

History::MappingVersions History::versions_of(const model::Origin& origin) const {
  const auto found = mapping_versions_.find(&origin);
  return found != mapping_versions_.end() ? found->second : MappingVersions{};
}

std::uint32_t History::last_with(Tick ChangeTiming::*member, Tick at_most) const {
  const auto later = std::partition_point(
      versions_.begin() + 1, versions_.end(),
      [&](const Version& version) { return version.timing.*member <= at_most; });
  return static_cast<std::uint32_t>(later - versions_.begin() - 1);
}

VersionRange History::search_during(const Interval& when, std::uint32_t thread) const {
  VersionRange range{last_with(&ChangeTiming::tick, when.earliest),
                     last_with(&ChangeTiming::earliest, when.latest_end)};
  range.newest = std::max(range.newest, range.oldest);
  if (!replaces_code({0, range.newest})) return range;

  // A thread changes mappings in a system call, so never in the middle of one of its own segments.
  const std::uint32_t at_begin =
      std::min(range.newest, last_with(&ChangeTiming::tick, when.latest_begin));
  range.newest = before_own_replacement({at_begin, range.newest}, thread);
  if (is_replaced_only_by(thread)) return range;

  // Another thread's change may have taken effect later than the order of the records suggests.
  std::size_t compared = 0;
  for (std::uint32_t number = versions_[range.oldest].last_replacement;
       number != 0 && versions_[number].all_applied_by > when.earliest;
       number = versions_[number - 1].last_replacement) {
    if (++compared > most_compared) {
      const auto first_pending =
          std::partition_point(versions_.begin() + 1, versions_.end(),
                               [&](const Version& v) { return v.all_applied_by <= when.earliest; });
      return {static_cast<std::uint32_t>(first_pending - versions_.begin() - 1), range.newest};
    }
    const ChangeTiming& timing = versions_[number].timing;
    if ((thread == 0 || timing.author != thread) && timing.latest > when.earliest) {
      range.oldest = number - 1;
    }
  }
  return range;
}

std::uint32_t History::before_own_replacement(VersionRange range, std::uint32_t thread) const {
  auto next = std::upper_bound(replacements_.begin(), replacements_.end(), range.oldest);
  for (std::size_t compared = 0; thread != 0 && compared < most_compared &&
                                 next != replacements_.end() && *next <= range.newest;
       ++compared, ++next) {
    if (versions_[*next].timing.author == thread) return *next - 1;
  }
  return range.newest;
}

}  // namespace ptsb::flow
