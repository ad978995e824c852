// Tells what a file is that is no recording.
#pragma once

#include <string>
#include <string_view>

namespace pevent {

// The rest of a sentence that starts with the file's name: "is a tar archive; ...".
std::string what_it_is_instead(std::string_view file);

}  // namespace pevent
