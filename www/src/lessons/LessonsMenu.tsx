import { Menu } from "../shell/Menu.tsx";
import { Icon } from "../ui/Icon.tsx";
import { lazy } from "../ui/lazy.tsx";

const LessonList = lazy(async () => (await import("./LessonList.tsx")).LessonList);

export function LessonsMenu() {
  return (
    <Menu name="Lessons" buttonClass="quiet" List={LessonList}>
      <Icon name="book" /> Lessons
    </Menu>
  );
}
