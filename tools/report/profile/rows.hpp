// What all reports on a profile say of a row.
#pragma once

#include "report/json_parts.hpp"
#include "report/profile/clock_text.hpp"
#include "report/profile/profile_report.hpp"

namespace ptsb::report {

// "main (crash)", "crash.c:12 in main", or the like.
std::string row_label(const ProfileRow& row, ProfileOptions::By by);
// What the row is sorted by, largest first. `order` is not `automatic`.
std::uint64_t row_weight(const ProfileRow& row, ProfileLayout::Order order);
// Sorted, and cut to the layout's number.
std::vector<const ProfileRow*> rows_in_order(const Profile& profile,
                                             std::span<const ProfileRow> rows,
                                             const ProfileLayout& layout);

// Whole lines: the sums, the clock, and what the figures leave out.
std::string profile_heading(const Profile& profile);
// `has_self`: the rows' self cost is known.
std::string rows_text(const Profile& profile, std::span<const ProfileRow* const> rows,
                      ProfileOptions::By by, bool has_self = true);
// "+1,024", and empty for none.
std::string count_change(std::uint64_t from, std::uint64_t to);

// These add to an open object.
Json& add_names(Json& json, const ProfileRow& row, ProfileOptions::By by);
Json& add_cost(Json& json, const std::string& prefix, const Cost& cost, const TraceClock& clock);
Json& add_counts(Json& json, const ProfileRow& row, const TraceClock& clock, bool has_self = true);

}  // namespace ptsb::report
