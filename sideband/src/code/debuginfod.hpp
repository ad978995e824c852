// Gets files by build id from the servers that DEBUGINFOD_URLS names.
#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "sideband/recording.hpp"

namespace ptsb::code {

class Debuginfod {
 public:
  enum class Part : std::uint8_t { code, debug };
  struct Answer {
    std::string path;      // in the client's cache; empty if there is no file
    std::string problem;   // why not; empty if no server is named
    bool gave_up = false;  // this request failed in a way that any other would too
  };

  explicit Debuginfod(std::function<void(const Download&)> progress);
  ~Debuginfod();

  // `name` is only for the progress.
  Answer fetch(Part part, std::string_view id, std::string_view name);

 private:
  class Client;
  std::function<void(const Download&)> progress_;
  std::unique_ptr<Client> client_;
  std::string failure_;  // once it is set, no more is asked
};

}  // namespace ptsb::code
