#include "file_server.hpp"

#include <netinet/in.h>
#include <sys/socket.h>

#include <boost/test/unit_test.hpp>
#include <sstream>

namespace ptsb::test {

FileServer::FileServer(std::map<std::string, std::string> files, bool is_silent)
    : files_(std::move(files)),
      is_silent_(is_silent),
      listener_(::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)) {
  sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  socklen_t size = sizeof address;
  auto* any = reinterpret_cast<sockaddr*>(&address);
  BOOST_REQUIRE(::bind(listener_.get(), any, size) == 0);
  BOOST_REQUIRE(::listen(listener_.get(), 8) == 0);
  BOOST_REQUIRE(::getsockname(listener_.get(), any, &size) == 0);
  url_ = "http://127.0.0.1:" + std::to_string(ntohs(address.sin_port));
  thread_ = std::thread([this] { serve(); });
}

const std::vector<std::string>& FileServer::stop() {
  ::shutdown(listener_.get(), SHUT_RDWR);
  if (thread_.joinable()) thread_.join();
  return requests_;
}

void FileServer::serve() {
  std::vector<pevent::support::Descriptor> waiting;
  while (pevent::support::Descriptor client{
      ::accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC)}) {
    std::string request;
    for (char byte = 0; !request.ends_with("\r\n\r\n") && ::recv(client.get(), &byte, 1, 0) == 1;)
      request += byte;
    std::string method, path;
    std::istringstream(request) >> method >> path;
    requests_.push_back(path);
    if (is_silent_) {
      waiting.push_back(std::move(client));
      continue;
    }
    const bool has_it = files_.contains(path);
    const std::string content = has_it ? files_.at(path) : "";
    const std::string answer =
        std::string("HTTP/1.1 ") + (has_it ? "200 OK" : "404 Not Found") +
        "\r\nConnection: close\r\nContent-Length: " + std::to_string(content.size()) + "\r\n\r\n" +
        content;
    ::send(client.get(), answer.data(), answer.size(), MSG_NOSIGNAL);
  }
}

}  // namespace ptsb::test
