#include "code/perf_config.hpp"

#include <boost/algorithm/string/case_conv.hpp>
#include <boost/algorithm/string/trim.hpp>
#include <cstdlib>
#include <filesystem>
#include <fstream>

namespace ptsb::code {
namespace {

std::string variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

// Drops the comment and the quotes. A backslash takes the next character as it is.
std::string unquoted(std::string_view line) {
  std::string text;
  bool is_quoted = false;
  for (std::size_t at = 0; at < line.size(); ++at) {
    if (!is_quoted && (line[at] == '#' || line[at] == ';')) break;
    if (line[at] == '"') {
      is_quoted = !is_quoted;
    } else if (line[at] != '\\' || ++at < line.size()) {
      text += line[at];
    }
  }
  return text;
}

std::string as_key(const std::string& text) { return boost::to_lower_copy(boost::trim_copy(text)); }

// The syntax is that of git's configuration, in which the last setting counts.
void read_cache_setting(const std::string& path, std::string& folder) {
  if (std::error_code ignored; !std::filesystem::is_regular_file(path, ignored)) return;
  std::ifstream file(path);
  std::string section;
  for (std::string line; std::getline(file, line);) {
    line = boost::trim_copy(unquoted(line));
    if (const std::size_t end = line.find(']'); line.starts_with('[') && end != std::string::npos) {
      section = as_key(line.substr(1, end - 1));
      line.erase(0, end + 1);
    }
    const std::size_t equals = line.find('=');
    if (section == "buildid" && equals != std::string::npos &&
        as_key(line.substr(0, equals)) == "dir") {
      folder = boost::trim_copy(line.substr(equals + 1));
    }
  }
}

}  // namespace

std::vector<std::string> perf_caches() {
  const std::string home = variable("HOME"), only_file = variable("PERF_CONFIG");
  std::string configured;
  if (only_file.empty()) read_cache_setting("/etc/perfconfig", configured);
  read_cache_setting(only_file.empty() ? home + "/.perfconfig" : only_file, configured);

  std::vector<std::string> caches;
  for (const std::string& folder :
       {variable("PERF_BUILDID_DIR"), configured, home.empty() ? home : home + "/.debug"}) {
    if (!folder.empty()) caches.push_back(std::filesystem::absolute(folder));
  }
  return caches;
}

}  // namespace ptsb::code
