// A Profile as text or as JSON Lines.
#pragma once

#include <cstdint>
#include <string>

#include "sideband/profile.hpp"

namespace ptsb::report {

struct ProfileLayout {
  // `time` is self time on the CPU, and `total` the whole duration.
  enum class Order : std::uint8_t { automatic, time, instructions, total, off_cpu, calls, max };

  ProfileOptions::By by = ProfileOptions::By::function;
  Order order = Order::automatic;
  std::size_t most_rows = SIZE_MAX;
  bool json = false;
};

std::string profile_table(const Profile& profile, const ProfileLayout& layout);
// For each of Profile::functions: its callers, its callees and its durations.
std::string function_reports(const Profile& profile, const ProfileLayout& layout);
// For each of them: its slowest calls, and how they differ from its median one.
std::string slowest_calls(const Profile& profile, const ProfileLayout& layout);
// What has changed from `other` to `profile`.
std::string profile_diff(const Profile& profile, const Profile& other, const ProfileLayout& layout);

}  // namespace ptsb::report
