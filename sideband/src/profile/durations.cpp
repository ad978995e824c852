#include <algorithm>
#include <cmath>

#include "profile/buckets.hpp"
#include "sideband/profile.hpp"

namespace ptsb {

void Durations::add(std::uint64_t duration, std::uint64_t count) {
  const std::uint64_t least = profiles::bucket_of(duration);
  // Most calls are shorter than a step of the clock.
  auto bucket = least == 0 ? buckets_.begin()
                           : std::ranges::lower_bound(buckets_, least, {}, &Bucket::longest);
  if (bucket == buckets_.end() || profiles::bucket_of(bucket->longest) != least)
    bucket = buckets_.emplace(bucket);
  bucket->longest = std::max(bucket->longest, duration);
  bucket->count += count;
}

std::uint64_t Durations::count() const {
  std::uint64_t sum = 0;
  for (const Bucket& bucket : buckets_) sum += bucket.count;
  return sum;
}

std::optional<std::uint64_t> Durations::percentile(double percent) const {
  if (buckets_.empty()) return {};
  const double rank = std::ceil(percent * static_cast<double>(count()) / 100);
  std::uint64_t passed = 0;
  for (const Bucket& bucket : buckets_) {
    passed += bucket.count;
    if (static_cast<double>(passed) >= rank) return bucket.longest;
  }
  return buckets_.back().longest;
}

}  // namespace ptsb
