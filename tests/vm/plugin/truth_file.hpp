// The truth of the case that is being recorded. All processors write to it.
#pragma once

#include <cstdio>
#include <mutex>
#include <span>
#include <string>

#include "../truth_format.hpp"

namespace ptsb::vm {

class TruthFile {
 public:
  std::string folder;  // of all cases

  // Ends the current file. With an empty name, no other begins.
  void begin_case(const std::string& name);
  void write(unsigned cpu, std::span<const Step> steps);

 private:
  std::mutex mutex_;
  std::FILE* compressor_ = nullptr;
};

}  // namespace ptsb::vm
