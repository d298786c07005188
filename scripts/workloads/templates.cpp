// For the packaged g++: much of the standard library to instantiate and optimise.
#include <algorithm>
#include <deque>
#include <functional>
#include <map>
#include <set>
#include <string>
#include <vector>

template <class Queue> std::set<std::string> shortest(std::map<std::string, Queue> queues)
{
    std::set<std::string> names;
    for (auto &[name, queue] : queues) {
        std::sort(queue.begin(), queue.end(), std::greater<>());
        queue.erase(std::unique(queue.begin(), queue.end()), queue.end());
        names.insert(name + std::to_string(queue.size()));
    }
    return names;
}

template std::set<std::string> shortest(std::map<std::string, std::deque<double>>);
template std::set<std::string> shortest(std::map<std::string, std::vector<std::string>>);
