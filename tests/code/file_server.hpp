// An HTTP server on the loopback address, which stands in for debuginfod.
#pragma once

#include <map>
#include <string>
#include <thread>
#include <vector>

#include "support/descriptor.hpp"

namespace ptsb::test {

class FileServer {
 public:
  // Serves these contents by their paths. A silent server takes requests and never answers.
  using Files = std::map<std::string, std::string>;
  explicit FileServer(Files files, bool is_silent = false);
  FileServer(const FileServer&) = delete;
  FileServer& operator=(const FileServer&) = delete;
  ~FileServer() { stop(); }

  [[nodiscard]] const std::string& url() const { return url_; }
  // Gives the paths that were asked for.
  const std::vector<std::string>& stop();

 private:
  void serve();

  std::map<std::string, std::string> files_;
  bool is_silent_;
  pevent::support::Descriptor listener_;
  std::string url_;
  std::vector<std::string> requests_;
  std::thread thread_;
};

}  // namespace ptsb::test
