// Finds the bytes for a perf channel's mappings, and puts them into contexts.
#pragma once

#include <optional>
#include <string_view>

#include "plugin/session.hpp"

namespace ptsb::plugin {

class PerfMapper {
 public:
  PerfMapper(Session& session, const pt_sb_pevent_config& config);

  [[nodiscard]] const std::string& channel() const { return *channel_; }

  // Zero, or the warning or error to report.
  int map(Pid pid, const model::Origin& origin);
  // The executable ranges in the text of /proc/PID/maps. Reports its own problems.
  int map_all(Pid pid, std::string_view maps);

 private:
  [[nodiscard]] const std::optional<std::string>& vdso(Abi abi) const;

  Session& session_;
  std::shared_ptr<const std::string> channel_;
  std::string sysroot_;
  std::optional<std::string> vdsos_[4];  // by Abi
};

}  // namespace ptsb::plugin
